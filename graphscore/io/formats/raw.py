"""Embeddings as little-endian float32 rows, without a header or ids."""

from pathlib import Path

import numpy as np
import pandas as pd

from graphscore.errors import InputError, ParameterError
from graphscore.io.files import InputFile
from graphscore.io.formats import EmbeddingFormat, EmbeddingRequest
from graphscore.io.outputs import open_output
from graphscore.io.records import Vectors, create_vectors
from graphscore.parameters import Dimension, validate_parameter


def read_raw_vectors(file: InputFile, request: EmbeddingRequest) -> Vectors:
    """Read rows whose shape follows from `request.dimension` or `request.n_nodes`."""
    data, dimension = file.read(), request.dimension
    if dimension is not None:
        divisor, shape = validate_parameter("dimension", dimension, Dimension), (-1, dimension)
    elif request.n_nodes is not None:
        divisor, shape = request.n_nodes, (request.n_nodes, -1)
    else:
        raise ParameterError(f"{file.origin} is raw float32, which has no shape: specify dimension")
    if len(data) % (4 * divisor):
        expected = f"of dimension {divisor}" if dimension else f"for {divisor:,} nodes"
        raise InputError(
            f"{file.origin} has {len(data):,} bytes, which is not raw float32 rows {expected}"
        )
    return create_vectors(np.frombuffer(data, "<f4").reshape(shape).copy(), None, file.origin)


def _reject_all_ids(ids: pd.Index) -> None:
    raise InputError("raw float32 cannot store ids. Write .npy or .parquet")


def _write_vectors(values: np.ndarray, ids: pd.Index | None, path: Path) -> None:
    with open_output(path) as file:
        file.write(values.astype("<f4").tobytes())


FORMATS = [
    EmbeddingFormat(
        "raw",
        (".raw", ".f32"),
        read_raw_vectors,
        _write_vectors,
        overridable=True,
        id_validator=_reject_all_ids,
    )
]
