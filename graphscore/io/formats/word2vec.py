"""The text and binary formats of word2vec."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from graphscore.errors import InputError
from graphscore.graphs.node_ids import format_ids
from graphscore.io.files import InputFile, translate_read_errors
from graphscore.io.formats import EmbeddingFormat, EmbeddingRequest
from graphscore.io.formats.delimited import VECTOR_TEXT_OPTIONS, read_vector_text
from graphscore.io.formats.raw import read_raw_vectors
from graphscore.io.outputs import open_output, reject_ids, write_columns
from graphscore.io.records import Vectors, create_vectors, validate_matrix
from graphscore.io.text.values import parse_ids
from graphscore.io.text.vector_tables import WORD2VEC_HEADER
from graphscore.limits import check_memory
from graphscore.logging_utils import format_count


def _match_header(data: bytes) -> re.Match[bytes] | None:
    return re.fullmatch(WORD2VEC_HEADER.encode(), data[: data.find(b"\n", 0, 64) + 1])


def _is_binary_word2vec(file: InputFile) -> bool:
    """Return whether the file has a header, and the bytes after the first id are not text."""
    data = file.peek()
    if (header := _match_header(data)) is None:
        return False
    if (row := re.match(rb"[^\n]*\n\s*\S+ ([^\n]*)", data[:100_000])) is None:
        return False
    dimension = int(header[2])
    first_vector = data[row.start(1) : row.start(1) + 4 * min(dimension, 16)]
    is_text = re.fullmatch(rb"[ -~\t\r]+", row[1]) and len(row[1].split()) >= dimension
    return not is_text and re.search(rb"[^ -~\t\r\n]", first_vector) is not None


def _read_bin_file(file: InputFile, request: EmbeddingRequest) -> Vectors:
    """Read binary word2vec, or the word2vec text or raw float32 that also use `.bin`."""
    has_header = _match_header(file.peek()) is not None
    if has_header and not _is_binary_word2vec(file):
        return read_vector_text(file, request)
    request.options.reject_unsupported(f"the binary file {file.origin}")
    return (
        _parse_binary(file.read(), file.origin) if has_header else read_raw_vectors(file, request)
    )


def _parse_binary(data: bytes, path: str) -> Vectors:
    count, dimension = map(int, data[: (start := data.index(b"\n") + 1)].split())
    size_error = InputError(
        f"{path}, line 1: the header declares {format_count(count, 'vector')} of dimension "
        f"{dimension:,}, which does not match the file's {len(data):,} bytes"
    )
    if not 0 < count * (4 * dimension + 2) <= len(data):
        raise size_error
    check_memory(f"reading {path}", 4 * len(data) + 250 * count)
    tokens, rows = [], []
    for _ in range(count):
        space_index = data.find(b" ", start)
        if space_index < 0 or space_index + 1 + 4 * dimension > len(data):
            raise size_error
        tokens.append(data[start:space_index].lstrip(b"\n"))
        start = space_index + 1 + 4 * dimension
        rows.append(data[space_index + 1 : start])
    if data[start:].strip():
        raise size_error
    with translate_read_errors(path, "binary word2vec"):
        ids = parse_ids([token.decode() for token in tokens])
    values = np.frombuffer(bytearray().join(rows), "<f4").reshape(count, dimension)
    return create_vectors(values, ids, path)


def _validate_ids(ids: pd.Index) -> None:
    reject_ids(ids, r"^$|[\s\x00-\x1f]", "word2vec", "whitespace terminates an id")


def _write_text(values: np.ndarray, ids: pd.Index | None, path: Path) -> None:
    columns = [pa.array(column) for column in values.T]
    with open_output(path) as file:
        if ids is not None:
            file.write(b"%d %d\n" % values.shape)
        write_columns(file, columns if ids is None else [pa.array(ids), *columns], " ")


def _write_binary(values: np.ndarray, ids: pd.Index | None, path: Path) -> None:
    if ids is None:
        raise InputError("binary word2vec needs ids, and these vectors have none. Write .npy")
    with np.errstate(over="ignore"):
        values = validate_matrix(values.astype("<f4"), "as float32, the embedding", ids)
    with open_output(path) as file:
        file.write(b"%d %d\n" % values.shape)
        for node, vector in zip(format_ids(ids).tolist(), values, strict=True):
            file.write(node.encode() + b" " + vector.tobytes() + b"\n")


FORMATS = [
    EmbeddingFormat(
        "word2vec",
        (".emb", ".emd", ".embedding", ".embeddings", ".vec", ".w2v"),
        read_vector_text,
        _write_text,
        options=VECTOR_TEXT_OPTIONS,
        overridable=True,
        id_validator=_validate_ids,
    ),
    EmbeddingFormat(
        "word2vec-binary",
        (".bin",),
        _read_bin_file,
        _write_binary,
        _is_binary_word2vec,
        VECTOR_TEXT_OPTIONS,
        overridable=True,
        id_validator=_validate_ids,
    ),
]
