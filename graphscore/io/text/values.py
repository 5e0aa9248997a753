"""Parsing of string columns as ids and numbers. Ambiguous input is an error."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphscore.errors import InputError

type ErrorFactory = Callable[[int, str], InputError]
"""Creates an error that names the file and line, from a value's index and a message."""

MISSING_TOKENS = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "?", "-"}

_NUMBER = re.compile(r"[+-]?((\d[\d.,]*|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.I | re.A)
_NUMBER_BY_DECIMAL_MARK = {
    mark: rf"(?i)^[+-]?((([1-9]\d?\d?([{group} '\x{{a0}}\x{{202f}}]\d{{3}})+|\d+)(\{mark}\d*)?"
    rf"|\{mark}\d+)(e[+-]?\d{{1,4}})?|nan|inf|infinity)$"
    for mark, group in [(".", ","), (",", ".")]
}
_SAVETXT_FLOAT = r"-?\d\.\d{18}e\+\d\d"


def is_number(text: str) -> bool:
    """Return whether `text` has the syntax of a number, with either decimal mark."""
    return _NUMBER.fullmatch(text) is not None


def find_match(text: pa.ChunkedArray, pattern: str) -> int:
    """Return the index of the first string that contains `pattern`, or −1."""
    return pc.index(pc.match_substring_regex(text, pattern), True).as_py()


def quote_value(text: str) -> str:
    """Quote a value for a message. Long text ends in an ellipsis, and a number stays whole."""
    return repr(text if len(text) <= (400 if is_number(text) else 40) else text[:40] + "…")


def split_list(text: str, separators: str) -> list[str]:
    """Split a list such as `a|b` or `['a', 'b']`, without its brackets and quotes."""
    items = re.split(f"[{re.escape(separators)}]", text.strip("[]{}"), maxsplit=10_000)
    return [stripped for item in items if (stripped := item.strip(" \n'\""))]


def parse_integers(text: pa.ChunkedArray) -> np.ndarray | None:
    """Return int64 values if every string equals `str(int(string))`, otherwise None."""
    try:
        text[:1].cast(pa.int64())  # fails early: Arrow formats an error for each invalid string
        chunks = [chunk.cast(pa.int64()) for chunk in text.chunks]
    except pa.ArrowInvalid:
        return None
    for chunk, integers in zip(text.chunks, chunks, strict=True):
        is_suspect = pc.or_(pc.starts_with(chunk, "0"), pc.invert(pc.ascii_is_decimal(chunk)))
        if not integers.filter(is_suspect).cast(chunk.type).equals(chunk.filter(is_suspect)):
            return None
    return pa.chunked_array(chunks, pa.int64()).to_numpy()


def parse_ids(text: pa.ChunkedArray | list[str]) -> pd.Index:
    """Return int64 ids if all strings are canonical integers, otherwise the strings unchanged."""
    text = pa.chunked_array([text], pa.string()) if isinstance(text, list) else text
    if (integers := parse_integers(text)) is not None:
        return pd.Index(integers, copy=False)
    ids = pd.Index(pd.array(text, dtype="str"), copy=False)
    # numpy.savetxt writes the integer 7 as 7.000000000000000000e+00.
    if re.fullmatch(_SAVETXT_FLOAT, ids[0]) and ids.str.fullmatch(_SAVETXT_FLOAT).all():
        values = text.cast(pa.float64()).to_numpy()
        if np.all((values % 1 == 0) & (abs(values) <= 2**53)):
            return pd.Index(values.astype(np.int64))
    return ids


def parse_numbers(
    text: pa.ChunkedArray, create_error: ErrorFactory, separator: str, decimal: str | None
) -> np.ndarray:
    """Return finite float64 values, inferring the decimal mark only if it is unambiguous."""
    values = None
    if decimal != "," and separator != ";":
        with suppress(pa.ArrowInvalid):
            values = text.cast(pa.float64()).to_numpy()
    if values is None:
        normalized = pc.replace_substring(text, "−", "-")
        first_invalid = {
            mark: pc.index(pc.match_substring_regex(normalized, pattern), False).as_py()
            for mark, pattern in _NUMBER_BY_DECIMAL_MARK.items()
            if decimal in (None, mark)
        }
        if not (marks := [mark for mark, index in first_invalid.items() if index < 0]):
            cell = text[index := max(first_invalid.values())].as_py()
            problem = "has an inconsistent decimal mark" if is_number(cell) else "is not a number"
            raise create_error(index, f"{quote_value(cell)} {problem}" if cell else "is missing")
        if marks[1:] and (index := find_match(text, "[.,]" if separator == ";" else ",")) >= 0:
            problem = "has a decimal mark or a thousands separator; pass --decimal , or --decimal ."
            raise create_error(index, f"{text[index]} {problem}")
        digits = pc.replace_substring_regex(normalized, rf"[^\w+\-{marks[0]}]", "")
        values = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    if not np.isfinite(values[index := int(np.isfinite(values).argmin())]):
        raise create_error(index, f"{text[index]} is not a finite number")
    return values
