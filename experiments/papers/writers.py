"""Save tables and figures, at a precision and resolution small enough to commit."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

type PanelPlotter = Callable[..., object]
"""A function that plots on the axes passed as the keyword argument `ax`."""


def save_table(table: pd.DataFrame, path: Path) -> None:
    """Save `table` as CSV with four significant digits, including its index if that is named."""
    table.to_csv(path, index=any(table.index.names), float_format="%.4g")


def save_panels(rows: Sequence[Sequence[PanelPlotter]], path: Path) -> None:
    """Save a figure with one subplot per function in `rows`."""
    column_count = max(map(len, rows))
    figure = Figure((4.6 * column_count, 3.7 * len(rows)), layout="constrained")
    grid = figure.add_gridspec(len(rows), column_count)
    for row_index, plotters in enumerate(rows):
        for column_index, plot_panel in enumerate(plotters):
            plot_panel(ax=figure.add_subplot(grid[row_index, column_index]))
    figure.savefig(path, dpi=80 if column_count <= 4 else 64)
