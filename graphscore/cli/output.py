"""Output of results on standard output, as a text table or as JSON."""

import itertools
import json
import math
import re

import click

from graphscore.errors import escape_control_characters as escape_control_characters

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
_LINES_PER_WRITE = 4096
# JSON requires escapes only below U+0020, but terminals also interpret the C1 controls.
_UNESCAPED_CONTROLS = re.compile(r"[\x80-\x9f\ud800-\udfff]")


def print_json(value: object) -> None:
    """Print `value` as indented JSON."""
    text = json.dumps(_to_json_value(value), indent=2, ensure_ascii=False)
    click.echo(_UNESCAPED_CONTROLS.sub(lambda match: json.dumps(match[0])[1:-1], text))


def print_table(rows: list[dict[str, str]], left: tuple[str, ...] = ()) -> None:
    """Print `rows` with their keys as the header; columns not in `left` are right-aligned."""
    print_columns({name: [row[name] for row in rows] for name in rows[0]}, left)


def print_columns(columns: dict[str, list[str]], left: tuple[str, ...] = ()) -> None:
    """Print the table of `print_table`, given its cells by column name."""
    cells, fields = [], []
    for name, values in columns.items():
        texts = [name, *values]
        if not "".join(texts).isprintable():
            texts = list(map(escape_control_characters, texts))
        cells.append(texts)
        fields.append(f"%{'-' * (name in left)}{max(map(len, texts))}s")
    lines = map(str.rstrip, map("  ".join(fields).__mod__, zip(*cells, strict=True)))
    for batch in itertools.batched(lines, _LINES_PER_WRITE, strict=False):
        click.echo("\n".join(batch))


def _to_json_value(value: object) -> object:
    """Convert NumPy values to built-in types, and non-finite floats to None, as JSON requires."""
    if type(value) in {str, int}:
        return value
    if isinstance(value, dict):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if hasattr(value, "tolist"):
        return _to_json_value(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value
