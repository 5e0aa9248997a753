"""NumPy arrays in .npy files. The ids of an embedding are in the sidecar file NAME.ids.txt."""

import io
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.io.adjacency import convert_array_to_graph
from graphscore.io.files import InputFile, get_stem, translate_read_errors
from graphscore.io.formats import EmbeddingFormat, EmbeddingRequest, GraphFormat, LabelFormat
from graphscore.io.options import MATRIX_OPTIONS, GraphOptions, LabelOptions
from graphscore.io.outputs import open_output, reject_ids, to_storable_ids, write_columns
from graphscore.io.records import Vectors, convert_label_array, create_vectors
from graphscore.io.text.values import parse_ids
from graphscore.logging_utils import logger


def get_ids_path(path: Path) -> Path:
    """Return the path of the sidecar file that lists the node ids of `path`."""
    return path.with_name(f"{get_stem(path)}.ids.txt")


def write_ids(ids: pd.Index, path: Path) -> None:
    """Write one id per line to the sidecar file of `path`."""
    with open_output(get_ids_path(path)) as file:
        write_columns(file, [pa.array(to_storable_ids(ids))], "")
    logger.info(f"wrote the node ids, in order, to {get_ids_path(path)}")


def has_same_ids(ids: pd.Index, path: Path) -> bool:
    """Return whether the sidecar file of `path` is what `write_ids` would write."""
    write_columns(content := io.BytesIO(), [pa.array(to_storable_ids(ids))], "")
    return get_ids_path(path).is_file() and get_ids_path(path).read_bytes() == content.getvalue()


def _has_magic(file: InputFile) -> bool:
    return file.peek().startswith(b"\x93NUMPY")


def _read_array(file: InputFile) -> np.ndarray:
    """Load the array without pickle, after validating the header's shape against the size."""
    data = file.read()
    with translate_read_errors(file.origin, "a NumPy array"):
        stream, npy = io.BytesIO(data), np.lib.format
        is_version_1 = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if math.prod(shape) * max(dtype.itemsize, 1) > len(data):
            raise InputError(f"{file.origin} declares shape {shape}, but has {len(data):,} bytes")
        return np.load(io.BytesIO(data), allow_pickle=False)


def _read_graph(file: InputFile, options: GraphOptions, directed: bool | None) -> Graph:
    options.reject_weight_name("the format npy")
    return convert_array_to_graph(_read_array(file), file.origin, options, directed)


def _read_labels(file: InputFile, options: LabelOptions) -> pd.Series:
    return convert_label_array(_read_array(file), file.origin)


def _read_vectors(file: InputFile, request: EmbeddingRequest) -> Vectors:
    array = _read_array(file)
    ids_file = file.join(get_ids_path(file.path).name, is_sibling=True)
    if array.ndim != 2 or ids_file.get_type() != "file":
        return create_vectors(array, None, file.origin)
    logger.info(f"{file.origin}: read its ids from {ids_file.origin}")
    text = ids_file.read_text().decode()
    ids = parse_ids(re.split(r"\r?\n", text.rstrip("\r\n")))
    return create_vectors(array, ids, file.origin)


def _validate_ids(ids: pd.Index) -> None:
    reject_ids(ids, r"^\s*$|^\x{feff}|[\r\n\x00]", "a list of ids", "an id is one non-blank line")


def _write_vectors(values: np.ndarray, ids: pd.Index | None, path: Path) -> None:
    if ids is None and (ids_path := get_ids_path(path)).exists():
        raise InputError(f"{ids_path} would be read as the ids of {path}; remove it first")
    with open_output(path) as file:
        np.save(file, values)
        if ids is not None:
            write_ids(ids, path)


FORMATS = [
    GraphFormat("npy", (".npy",), _read_graph, options=MATRIX_OPTIONS),
    EmbeddingFormat(
        "npy",
        (".npy",),
        _read_vectors,
        _write_vectors,
        _has_magic,
        overridable=True,
        id_validator=_validate_ids,
    ),
    LabelFormat("npy", (".npy",), _read_labels),
]
