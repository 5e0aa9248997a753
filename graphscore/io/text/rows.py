"""Tokenization of text into rows of fields, with line numbers.

The CSV readers of pyarrow and pandas lose line numbers, truncate `C#` at the `#` or misalign ragged
rows, so this module splits lines with Arrow's string kernels, one block at a time.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphscore.errors import InputError
from graphscore.io.text.separators import WHITESPACE, infer_separator, parse_separator
from graphscore.io.text.values import find_match, is_number
from graphscore.limits import check_limit, check_memory

SAMPLE_ROWS = 200
_MAX_COLUMNS = 250_000
_ROW_TYPE = pa.list_(pa.string())
_BLOCK_BYTES = 1 << 20
_QUOTED_FIELD = re.compile(rb'(?<![^\s,;|:])"(?:[^"]++|"")*+"(?![^\s,;|:])')
_COMMENT = r"^\s*[#%]"
_UNAMBIGUOUS_COMMENT = r"^\s*([#%]([\s#%!=*-]|$)|#TYPE [A-Z]\w+\.)"  # PowerShell writes #TYPE


@dataclass(frozen=True)
class Rows:
    """The fields of all lines that are neither blank nor comments, as one list per row."""

    origin: str
    fields: pa.ChunkedArray
    line_numbers: np.ndarray
    separator: str

    def __len__(self) -> int:
        return len(self.line_numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> Rows:
        fields = self.fields[rows] if isinstance(rows, slice) else self.fields.filter(rows)
        return replace(self, fields=fields, line_numbers=self.line_numbers[rows])

    @cached_property
    def widths(self) -> np.ndarray:
        """The field count of each row."""
        return pc.list_value_length(self.fields).to_numpy()

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first `SAMPLE_ROWS` rows, or fewer if they are wide."""
        widths = pc.list_value_length(self.fields[:SAMPLE_ROWS]).to_numpy()
        check_limit("columns", widths.max(initial=0), _MAX_COLUMNS)
        return self.fields[: max(int(np.searchsorted(np.cumsum(widths), 20_000)), 12)].to_pylist()

    def get_fields(self, *columns: int) -> pa.ChunkedArray:
        """Return the fields of `columns` in row-major order, with '' where a row is too short."""
        chunks = []
        for chunk in self.fields.chunks:
            offsets = chunk.offsets.to_numpy()[:, None]
            indices = offsets[:-1] + columns
            is_missing = (indices >= offsets[1:]).ravel()
            mask = is_missing if is_missing.any() else None
            chunks.append(chunk.values.take(pa.array(indices.ravel(), mask=mask)).fill_null(""))
        return pa.chunked_array(chunks, pa.string())

    def create_error(self, row: int, message: str) -> InputError:
        """Create an error that names the file and the line number of `row`."""
        return InputError(f"{self.origin}, line {self.line_numbers[row]}: {message}")


def iterate_lines(data: bytes) -> Iterator[str]:
    """Decode the start of each non-blank line lazily."""
    lines = (match[1] for match in re.finditer(rb"(.{1,65536}).*", data))
    return (line.decode(errors="replace").rstrip("\r") for line in lines if not line.isspace())


def split_rows(
    data: bytes,
    origin: str,
    separator: str | None = None,
    *,
    skip: int = 0,
    comments: bool | None = None,
    quotes: bool = True,
) -> Rows:
    """Split UTF-8 text. With `comments=None`, `#tag` is a comment unless it is an id."""
    if excel_hint := re.match(rb"sep=(.)\r?\n", data):
        separator, skip = separator or excel_hint[1].decode(), skip or 1
    if skip and (skipped := re.match(rb"(?:.*\n|.+){0,%d}+" % min(skip, len(data)), data)):
        data = b"\n" * skipped[0].count(b"\n") + data[skipped.end() :]
    if separator is None:
        prefix = _QUOTED_FIELD.sub(b"q", data[:65536]) + data[65536 : 1 << 22]
        lines = (line for line in iterate_lines(prefix) if not re.match(_UNAMBIGUOUS_COMMENT, line))
        sample = list(itertools.islice(lines, 50))
        separator = infer_separator([s for s in sample if not re.match(_COMMENT, s)] or sample)
    separator = parse_separator(separator)
    # The measured peak of tokenizing, parsing and building a graph or a matrix.
    line_count = data.count(b"\n")
    field_count = line_count + sum(data.count(s) for s in {separator.encode(), b"\t"} if s in data)
    check_memory(f"reading {origin}", 2 * len(data) + 24 * field_count + 40 * line_count)
    comment_pattern = {True: _COMMENT, None: _UNAMBIGUOUS_COMMENT, False: None}[comments]
    rows = _tokenize(data, origin, separator, comment_pattern, {} if quotes else None)
    if comments is None and (b"#" in data or b"%" in data):
        rows = _drop_ambiguous_comments(rows, data)
    if len(rows) == 0:
        raise InputError(f"{origin} is empty: it contains only comments and blank lines")
    return rows


def _tokenize(
    data: bytes, origin: str, separator: str, comment: str | None, escapes: dict[str, str] | None
) -> Rows:
    """Split `data`. `escapes` lists those in its quoted fields, or is None to keep quotes."""
    blocks, numbers, start, line_offset = [], [np.empty(0, np.uint32)], 0, 0
    # A line of only separators, as a spreadsheet writes for an empty row, is blank.
    blank = rf'^([\s\x1a\x{ord(separator[0]):02x}]|"")*$' + (f"|{comment}" if comment else "")
    while start < len(data):
        stop = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
        check_limit("bytes in a line", stop - start, 1 << 30)
        block, start = data[start:stop], stop
        codes = np.frombuffer(block, np.uint8)
        offsets = np.r_[0, np.flatnonzero(codes[:-1] == ord("\n")) + 1, len(block)].astype("i4")
        lines = pa.StringArray.from_buffers(len(offsets) - 1, *map(pa.py_buffer, (offsets, block)))
        spans = np.ones(len(lines), np.int64)
        spans += pc.count_substring(lines, escapes["\n"]).to_numpy() if escapes else 0
        line_numbers = (line_offset + 1 + np.cumsum(spans) - spans).astype(np.uint32)
        line_offset += int(spans.sum())
        is_data = ~np.isin(codes[offsets[:-1]], list(f' \t\r\n\f\v\x1a#%"{separator}'.encode()))
        if not is_data.all():
            is_data[~is_data] = ~np.asarray(pc.match_substring_regex(lines.filter(~is_data), blank))
            lines, line_numbers = lines.filter(is_data), line_numbers[is_data]
        if separator == WHITESPACE:
            if comment and b"# " in block:
                lines = pc.replace_substring_regex(lines, r'[ \t]# [^"]*$', "")
            fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
            values = fields.values
        else:
            fields = pc.split_pattern(lines, separator)
            trim = pc.ascii_trim_whitespace if block.isascii() else pc.utf8_trim_whitespace
            values = trim(fields.values)
        if escapes is not None and b'"' in block:
            is_opened = pc.starts_with(values, '"')
            has_two_quotes = pc.equal(pc.count_substring(values, '"'), 2)
            is_closed = pc.and_(pc.ends_with(values, '"'), has_two_quotes)
            unclosed_index = pc.index(pc.and_not(is_opened, is_closed), True).as_py()
            if unclosed_index >= 0 and not escapes:
                data, escapes = _escape_quoted_fields(data, separator)
                return _tokenize(data, origin, separator, comment, escapes)
            if unclosed_index >= 0 and separator != WHITESPACE:
                line = line_numbers[pc.list_parent_indices(fields)[unclosed_index].as_py()]
                raise InputError(f"{origin}, line {line}: a quote does not close its field")
            values = pc.if_else(pc.and_(is_opened, is_closed), pc.ascii_trim(values, '"'), values)
            for character, escape in escapes.items():
                values = pc.replace_substring(values, escape, character)
        blocks.append(pa.ListArray.from_arrays(fields.offsets, values))
        numbers.append(line_numbers)
    return Rows(origin, pa.chunked_array(blocks, _ROW_TYPE), np.concatenate(numbers), separator)


def _escape_quoted_fields(data: bytes, separator: str) -> tuple[bytes, dict[str, str]]:
    """Escape the characters that would end a quoted field with NUL, which valid text lacks."""
    boundary = r" \t" if separator == WHITESPACE else re.escape(separator)
    content, padding = (r'[^"\n]', "") if separator == WHITESPACE else ('[^"]', " ?")
    pattern = rf'(?<![^{boundary}\n]){padding}"((?:{content}++|"")*+)"(?= *(?:[{boundary}\r\n]|\Z))'
    escapes = {char: f"\0{chr(code)}" for code, char in enumerate('"\n\r\t ' + separator[0], 1)}
    table = str.maketrans(escapes)
    check_memory("parsing quoted fields", 8 * len(data) + 40 * data.count(b'"'))
    text = re.sub(pattern, lambda m: f'"{m[1].replace('""', '"').translate(table)}"', data.decode())
    return text.encode(), escapes


def _drop_ambiguous_comments(rows: Rows, data: bytes) -> Rows:
    """Drop lines such as `#note`, unless the file has ids such as `#python`."""
    first_column = rows.get_fields(0)
    has_marker = np.asarray(pc.match_substring_regex(first_column, "^[#%]"))
    if not has_marker.any() or re.search(rb'(?m)^[ \t]*"[#%]', data):
        return rows
    if (row := find_match(first_column, r"^#(N/A|NAME\?|(DIV/0|REF|VALUE|NUM|NULL)!)$")) >= 0:
        raise rows.create_error(row, "a spreadsheet error value is in the first field")
    if find_match(pc.list_flatten(pc.list_slice(rows.fields, 1)), r"^[#%]\pL") >= 0:
        return rows
    unmarked = rows[~has_marker]
    if len(unmarked) and not all(is_number(row[0]) for row in unmarked.sample[1:]):
        is_ambiguous = has_marker & (rows.widths == unmarked.widths[-1])
        if (is_ambiguous := is_ambiguous & (rows.line_numbers > unmarked.line_numbers[0])).any():
            message = "this may be a comment or an id. Quote an id, or put a space after # or %"
            raise rows.create_error(int(is_ambiguous.argmax()), message)
    return unmarked
