"""Parsing of the time column of an edge table."""

import numpy as np
import pandas as pd

from graphscore.io.text.tables import Table
from graphscore.io.text.values import quote_value


def parse_times(table: Table, column: int) -> np.ndarray:
    """Return a column of numbers, datetimes or ISO 8601 dates as values that sort by time."""
    cells = table.get_cells(column)
    if cells.dtype.kind != "M" and table.is_numeric(column):
        return table.parse_numbers([column], "the time")[:, 0]
    dates = pd.to_datetime(cells, errors="coerce", utc=True, format="ISO8601")
    if (is_invalid := dates.isna().to_numpy()).any():
        row = int(is_invalid.argmax())
        value = quote_value(str(cells.iloc[row]))
        raise table.create_error(row, f"the time {value} is neither a number nor an ISO 8601 date")
    return dates.astype("int64").to_numpy()
