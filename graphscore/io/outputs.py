"""Output files: path validation, atomic writes, and checks that node ids round-trip."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphscore.errors import InputError
from graphscore.graphs.node_ids import format_id_sample, format_ids
from graphscore.io.files import FilePath, as_path, get_opener
from graphscore.io.output_guard import stage_file, translate_write_errors

_FORMULA = r"^\s*[=+\-@]"
_NUMBER_LITERAL = r"[+-]?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?"
_VALUES_PER_BATCH = 1 << 20


def check_output(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Reject an output path that would overwrite one of `inputs` or has no parent directory."""
    path = as_path(path)
    for source in map(as_path, inputs):
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{path} is also an input, and would be overwritten")
        if path.resolve() in source.resolve().parents:
            raise InputError(f"{path} contains the input {source}, which would be overwritten")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the directory {path.parent} does not exist")


@contextmanager
def write_atomically(path: FilePath, *, is_directory: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the output guard allows it."""
    path = as_path(path)
    check_output(path)
    if path.is_dir() and not is_directory:
        raise InputError(f"cannot write {path}: it is a directory")
    with translate_write_errors(path):
        if path.exists() and not (path.is_file() or path.is_dir()):
            yield path  # a pipe or a device, which must not be replaced
            return
        with stage_file(path) as temporary_path:
            yield temporary_path


@contextmanager
def open_output(path: FilePath) -> Iterator[BinaryIO]:
    """Open a binary stream that is written atomically and compressed according to the suffix."""
    with (
        write_atomically(path) as temporary_path,
        get_opener(as_path(path))(temporary_path, "wb") as file,
    ):
        yield file


def reject_ids(ids: pd.Index, pattern: str, format: str, reason: str) -> None:
    """Raise `InputError` if a text id matches `pattern`, which `format` cannot represent."""
    if ids.dtype.kind != "i" and (is_invalid := format_ids(ids).str.contains(pattern)).any():
        sample = format_id_sample(ids[is_invalid].unique())
        raise InputError(f"{format} cannot keep {sample} exactly: {reason}. Write .parquet")


def to_storable_ids(ids: pd.Index) -> pd.Index:
    """Convert ids to one of the two types that files store: integers or strings."""
    return ids if ids.dtype.kind == "i" else format_ids(ids)


def check_unquoted_ids(ids: pd.Index, format: str) -> None:
    """Reject ids that a space-separated format without quoting cannot represent."""
    pattern = r'^$|^[#%"\x{feff}]|[\s\x00-\x1f,;|{]'
    reject_ids(ids, pattern, format, "it would be parsed as a separator, a quote or a comment")


def check_csv_text(values: pd.Index) -> None:
    """Reject strings that CSV cannot represent or that a spreadsheet would evaluate."""
    if values.dtype.kind not in "iufb":
        text = format_ids(values)
        reason = "a spreadsheet would evaluate text that starts with =, +, - or @ as a formula"
        reject_ids(text[~text.str.fullmatch(_NUMBER_LITERAL)], _FORMULA, "CSV", reason)
        reject_ids(text, r"^$|\x00", "CSV", "empty strings and NUL cannot be represented")


def write_csv(frame: pd.DataFrame, path: FilePath, separator: str = ",") -> None:
    """Write the columns of `frame` with a header, quoting strings and rejecting formulas."""
    columns = []
    for _, column in frame.items():
        if column.dtype.kind in "iufb":
            columns.append(pa.array(column))
            continue
        check_csv_text(pd.Index(column.dropna().unique()))
        columns.append(pa.array('"' + column.astype("str").str.replace('"', '""') + '"'))
    with open_output(path) as file:
        file.write((separator.join(map(str, frame.columns)) + "\n").encode())
        write_columns(file, columns, separator)


def write_columns(file: BinaryIO, columns: list[pa.Array], separator: str) -> None:
    """Write one line per row of `columns`, with floats in their shortest round-trip form."""
    batch_size = max(1, _VALUES_PER_BATCH // len(columns))
    for start in range(0, len(columns[0]), batch_size):
        fields = [column[start : start + batch_size].cast(pa.string()) for column in columns]
        lines = pc.binary_join_element_wise(*fields, separator, null_handling="replace")
        file.write(("\n".join(lines.to_pylist()) + "\n").encode())


def write_lines(path: FilePath, *sections: Iterable[str]) -> None:
    """Write the strings of all `sections` in order, one per line."""
    with open_output(path) as file:
        for section in sections:
            file.writelines(f"{line}\n".encode() for line in section)


def write_parquet(frame: pd.DataFrame, path: FilePath, **metadata: str) -> None:
    """Write the columns of `frame` with page checksums, and `metadata` in the schema."""
    import pyarrow.parquet as pq

    table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata(metadata)
    with open_output(path) as file:
        pq.write_table(table, file, write_page_checksum=True)
