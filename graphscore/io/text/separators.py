"""Inference of the field separator from the first lines of a file."""

import re
from collections import Counter

from graphscore.errors import ParameterError
from graphscore.io.text.values import is_number

WHITESPACE = " "
"""The separator that denotes any run of spaces and tabs."""
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe", WHITESPACE: "space"}


def parse_separator(option: str) -> str:
    """Convert the `separator` option, a string or its name, to the string."""
    by_name = {name: character for character, name in SEPARATOR_NAMES.items()} | {r"\t": "\t"}
    if not re.fullmatch(r"[\t\x01\x1f !#-~]+", separator := by_name.get(option, option)):
        raise ParameterError(f"separator must be ASCII text or one of {[*by_name]}, got {option!r}")
    return separator


def infer_separator(lines: list[str]) -> str:
    """Return the separator that gives the most lines the same field count; whitespace is last."""
    scores = {}
    for separator in SEPARATOR_NAMES:
        counts = (len(line.split(separator.strip(" ") or None)) for line in lines)
        scores[separator] = max(Counter(count for count in counts if count > 1).values(), default=0)
    # `max` returns the first maximum, so `a;b;1,5` splits at semicolons.
    best = max("\t;,|", key=scores.__getitem__)
    has_separator = [best in line for line in lines]
    if not any(has_separator):
        is_double_colon = all(len(line.split()) == 1 and "::" in line for line in lines)
        return "::" if is_double_colon else WHITESPACE
    body = lines[has_separator.index(True) :]
    if _has_whitespace_separated_numbers(body[best != "\t" :] or body, best):
        return WHITESPACE
    if all(best in line for line in body) and 2 * len(body) >= min(len(lines), 4 * len(body) - 4):
        # Runs of tabs that vary in length are padding between columns, not empty fields.
        is_padded = best == "\t" and len({line.count("\t") for line in body}) > 1
        return WHITESPACE if is_padded and len({len(line.split()) for line in body}) == 1 else best
    return best if scores[best] >= scores[WHITESPACE] else WHITESPACE


def _has_whitespace_separated_numbers(lines: list[str], candidate: str) -> bool:
    """Return whether whitespace, not `candidate`, separates: `a b 1,5` or `a<tab>0.1 0.2`."""
    for line in lines:
        tokens = line.split()
        if len(tokens) < 3 or not all(
            is_number(token) and token[-1] != "," for token in tokens[2:]
        ):
            return False
        if candidate == "\t":
            id_has_space = " " in line.split("\t")[0].strip() and not is_number(tokens[0])
            if id_has_space or not is_number(tokens[1]) or " " not in line.strip():
                return False
        elif candidate in tokens[0] or (candidate in tokens[1] and not is_number(tokens[1])):
            return False
    return True
