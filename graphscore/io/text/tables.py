"""One interface to the columns of a table, whether it is text or a DataFrame."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import override

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from graphscore.errors import InputError
from graphscore.graphs.node_ids import as_ids
from graphscore.io.options import TextOptions
from graphscore.io.text import headers, values
from graphscore.io.text.rows import SAMPLE_ROWS, Rows
from graphscore.logging_utils import format_count, logger


class Table:
    """The columns of a DataFrame, addressed by index."""

    def __init__(self, frame: pd.DataFrame, origin: str) -> None:
        if frame.empty:
            raise InputError(f"{origin} is empty")
        self._frame, self.origin, (self.row_count, self.width) = frame, origin, frame.shape
        self.names: list[str] | None = [str(name) for name in frame.columns]
        self.kinds = ["category" if dtype == "category" else dtype.kind for dtype in frame.dtypes]

    def create_error(self, row: int, message: str) -> InputError:
        """Create an error that names the table and the location of `row`."""
        return InputError(f"{self.origin}, row {row + 1}: {message}")

    def get_sample(self, column: int) -> list[str]:
        """Return the first values as strings, with '' for a missing value."""
        head = self._frame.iloc[:SAMPLE_ROWS, column]
        return ["" if is_na else str(cell) for cell, is_na in zip(head, head.isna(), strict=True)]

    def get_cells(self, column: int, step: int = 1) -> pd.Series:
        """Return every `step`-th value without conversion."""
        return self._frame.iloc[::step, column]

    def parse_ids(self, column: int, role: str) -> pd.Index:
        """Return the column as node ids. `role` describes it in error messages."""
        if (is_missing := self.get_cells(column).isna().to_numpy()).any():
            raise self.create_error(int(is_missing.argmax()), f"{role} is missing")
        return as_ids(self.get_cells(column))

    def parse_numbers(self, columns: list[int], role: str) -> np.ndarray:
        """Return finite values of shape (rows, columns). `role` describes them in errors."""
        frame = self._frame.iloc[:, columns]
        if not all(self.kinds[column] in "iufb" for column in columns):
            frame = frame.astype("str").apply(pd.to_numeric, errors="coerce")
        numbers = frame.to_numpy("f4" if (frame.dtypes == "f4").all() else "f8", na_value=np.nan)
        if not (is_finite := np.isfinite(numbers)).all():
            row, column = np.argwhere(~is_finite)[0]
            value = values.quote_value(str(self._frame.iat[row, columns[column]]))
            raise self.create_error(row, f"{role} {value} is not a finite number")
        return numbers

    @cached_property
    def normalized_names(self) -> list[str]:
        """The column names in lowercase, without punctuation."""
        return [headers.normalize_name(name) for name in self.names or [""] * self.width]

    def find_columns(self, pattern: str, *, last_word: bool = False) -> list[int]:
        """Return the columns whose normalized name, or else its last word, matches `pattern`."""
        suffix = re.compile(rf"([\W_]|[a-z](?=[A-Z]))(?i:{pattern})$")
        return [
            column
            for column, name in enumerate(self.names or [])
            if re.fullmatch(pattern, self.normalized_names[column])
            or (last_word and suffix.search(name[:200]))
        ]

    def find_nonempty_columns(self) -> list[int]:
        """Return the columns that have a name or a value; trailing commas create empty ones."""
        names = enumerate(self.names or [""] * self.width)
        return [c for c, n in names if n or any(self.get_sample(c)) or self.get_cells(c).any()]

    def is_numeric(self, column: int) -> bool:
        """Return whether at least half of the sample is numeric; parsing reports the others."""
        if self.kinds[column] in ("i", "u", "f", "category"):
            return self.kinds[column] != "category"
        cells = [c for c in self.get_sample(column) if c.lower() not in values.MISSING_TOKENS]
        if not cells and self.row_count > SAMPLE_ROWS:  # the values may start below the sample
            text = self.get_cells(column).dropna().astype("str")
            cells = text[~text.str.lower().isin(values.MISSING_TOKENS)][:SAMPLE_ROWS].tolist()
        return 2 * sum(map(values.is_number, cells)) >= max(len(cells), 1)

    def has_row_numbers(self) -> bool:
        """Return whether the first column is the unnamed numeric index that pandas and R write."""
        is_unnamed = self.names and re.fullmatch(r"(Unnamed: 0|\.\.\.1|__index.*)?", self.names[0])
        return bool(is_unnamed) and self.is_numeric(0)

    def resolve_column(self, column: str | int, option: str) -> int:
        """Return the index of the column that `option` specifies by name or by 1-based number."""
        if isinstance(column, str) and self.names:
            normalized = (self.normalized_names, headers.normalize_name(column))
            for names, name in ((self.names, column), normalized):
                if names.count(name) == 1:
                    return names.index(name)
        if re.fullmatch("[0-9]{1,9}", str(column)) and 1 <= int(column) <= self.width:
            return int(column) - 1
        problem = f"the column {column!r} is absent or not unique"
        raise self.create_role_error(
            problem, f"a name or a number from 1 to {self.width} as {option}"
        )

    def describe_columns(self, columns: Sequence[int]) -> str:
        """Format up to eight columns for a message, by name or by number and first value."""
        descriptions = [
            values.quote_value(self.names[column])
            if self.names and self.names[column]
            else f"column {column + 1} ({values.quote_value(self.get_sample(column)[0])}, …)"
            for column in columns[:8]
        ]
        return ", ".join(descriptions) + f" and {len(columns) - 8:,} more" * (len(columns) > 8)

    def create_role_error(self, problem: str, options: str) -> InputError:
        """Create the error for a column without an evident role, with the resolving `options`."""
        columns = self.describe_columns(range(self.width))
        return InputError(f"{self.origin}: {problem}. The columns are {columns}. Pass {options}")


class TextTable(Table):
    """The same interface to tokenized text. `names` is None if there is no header."""

    def __init__(self, rows: Rows, names: list[str] | None, decimal: str | None = None) -> None:
        if len(rows) == 0:
            raise InputError(f"{rows.origin} is empty: it has a header and no rows")
        self.rows, self.origin, self.decimal, self.row_count = rows, rows.origin, decimal, len(rows)
        width = headers.get_modal_width(rows.sample)
        row_names = {row[0] for row in rows.sample if row[-1]}
        if names and len(names) == width - 1 and len(row_names) == len(rows.sample):
            names = ["", *names]  # R's write.table omits the name of its row-name column
        self.names, self.width = names, len(names) if names else width
        self.kinds = ["O"] * self.width
        if rows.widths.max() > self.width:
            long_rows = rows[rows.widths > self.width]
            extra = pc.list_slice(long_rows.fields, self.width).combine_chunks()
            if (index := values.find_match(extra.flatten(), "(?s).")) >= 0:
                row = pc.list_parent_indices(extra)[index].as_py()
                expected = f"{'the header has' if names else 'other lines have'} {self.width}"
                raise long_rows.create_error(row, f"{long_rows.widths[row]} fields, but {expected}")

    @override
    def create_error(self, row: int, message: str) -> InputError:
        if self.rows.widths[row] < self.width:
            field_count = format_count(int(self.rows.widths[row]), "field")
            hint = ". If it is a title, use --skip" * (row == 0 and not self.names)
            message += f"; the line has {field_count}, and others have {self.width}{hint}"
        return self.rows.create_error(row, message)

    @override
    def get_sample(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows.sample]

    @override
    def get_cells(self, column: int, step: int = 1) -> pd.Series:
        rows = self.rows if step == 1 else self.rows[np.arange(self.row_count) % step == 0]
        return pd.Series(pd.array(rows.get_fields(column), dtype="str"))

    @override
    def parse_ids(self, column: int, role: str) -> pd.Index:
        if (row := pc.index(text := self.rows.get_fields(column), "").as_py()) >= 0:
            raise self.create_error(row, f"{role} is missing")
        return values.parse_ids(text)

    @override
    def parse_numbers(self, columns: list[int], role: str) -> np.ndarray:
        return values.parse_numbers(
            self.rows.get_fields(*columns),
            lambda index, message: self.create_error(index // len(columns), f"{role} {message}"),
            self.rows.separator,
            self.decimal,
        ).reshape(self.row_count, len(columns))


def create_text_table(
    rows: Rows, options: TextOptions, is_known_header: headers.HeaderPredicate
) -> TextTable:
    """Detect the header, unless `options.header` is set, and return the table below it."""
    index = 0 if options.header else None
    if options.header is None:
        index = headers.find_header_row(rows.sample, is_known_header)
    if index is None:
        return TextTable(rows, None, options.decimal)
    names, body = rows.sample[index], rows[index + 1 :]
    title = f", and skipped {format_count(index, 'title line')}" * bool(index)
    logger.info(f"{rows.origin}: line {rows.line_numbers[index]} is the header{title}")
    if len(body) and re.fullmatch("--+", "".join(body.sample[0])):  # PowerShell's underline
        body = body[1:]
    is_text = options.header is None and len(names) > 1 and not any(map(values.is_number, names))
    if is_text and pc.index(pc.list_flatten(body.fields), names[-1]).as_py() >= 0:
        is_header = np.array(pc.equal(body.get_fields(len(names) - 1), names[-1]), bool)
        is_header[is_header] = [row == names for row in body[is_header].fields.to_pylist()]
        if is_header.any():  # concatenated files
            logger.warning(f"{rows.origin}: skipped repeats of the header: {is_header.sum()}")
            body = body[~is_header]
    return TextTable(body, names, options.decimal)
