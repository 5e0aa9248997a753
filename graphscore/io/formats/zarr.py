"""Embeddings in a Zarr array, or in a Zarr group with one matrix."""

from pathlib import Path

import numpy as np
import pandas as pd

from graphscore.errors import InputError
from graphscore.io.atomic import write_files
from graphscore.io.files import InputFile, translate_read_errors
from graphscore.io.formats import EmbeddingFormat, EmbeddingRequest
from graphscore.io.outputs import write_atomically
from graphscore.io.records import Vectors, convert_data_array, create_vectors
from graphscore.io.zarr_embeddings import encode_zarr_embedding
from graphscore.limits import check_memory

# Marks a group in which a missing chunk means corruption. Other writers omit all-zero chunks.
_COMPLETE_ATTRIBUTE = "every_chunk_written"


def is_own_zarr(path: Path) -> bool:
    """Return whether the group at `path` has graphscore's attribute, and only its arrays."""
    names = {child.name for child in path.iterdir()} - {"node", "vectors", "trained_on"}
    return names == {"zarr.json"} and _COMPLETE_ATTRIBUTE in (path / "zarr.json").read_text("utf-8")


def read_trained_on_coordinate(file: InputFile) -> np.ndarray | None:
    """Return the row indices that a Zarr group marks as `trained_on`, if it has that array."""
    if (array := file.join("trained_on")).get_type() != "directory":
        return None
    import zarr

    with translate_read_errors(file.origin, "Zarr"):
        return np.flatnonzero(np.asarray(zarr.open_array(array.location, mode="r")))


def _is_zarr(file: InputFile) -> bool:
    return any(file.join(name).get_type() == "file" for name in ("zarr.json", ".zgroup", ".zarray"))


def _read_vectors(file: InputFile, request: EmbeddingRequest) -> Vectors:
    import xarray as xr
    import zarr

    path = file.origin
    if not _is_zarr(file):
        raise InputError(f"{path} {'is not a Zarr store' if file.get_type() else 'does not exist'}")
    with translate_read_errors(path, "Zarr"):
        root = zarr.open(file.location, mode="r")
        arrays = {"": root} if isinstance(root, zarr.Array) else dict(root.arrays())
        matrix_names = [name for name, array in arrays.items() if array.ndim == 2]
        if len(matrix_names) != 1:
            raise InputError(f"{path} contains {len(matrix_names)} matrices, expected 1")
        # The matrix is read one row of chunks at a time, and the coordinates are read whole.
        matrix = arrays[matrix_names[0]]
        row_bytes = (
            matrix.chunks[0] * max(matrix.chunks[1], matrix.shape[1]) * matrix.dtype.itemsize
        )
        coordinate_bytes = sum(array.nbytes for array in arrays.values() if array is not matrix)
        check_memory(f"reading {path}", 2 * (row_bytes + coordinate_bytes))
        for array in arrays.values() if root.attrs.get(_COMPLETE_ATTRIBUTE) else ():
            if array.nchunks_initialized < array.nchunks:
                raise InputError(f"{path} is corrupt: some of its chunks are missing")
        if isinstance(root, zarr.Array):
            return create_vectors(root, None, file.origin)
        with xr.open_zarr(file.location, consolidated=False, chunks=None) as dataset:
            return convert_data_array(dataset[matrix_names[0]], file.origin, is_lazy=True)


def _write_vectors(values: np.ndarray, ids: pd.Index | None, path: Path) -> None:
    if path.exists() and not (_is_zarr(InputFile(path)) and (path / "vectors").is_dir()):
        raise InputError(f"{path} exists and is not a Zarr embedding, so it is not overwritten")
    with write_atomically(path, is_directory=True) as temporary_path:
        attributes = {_COMPLETE_ATTRIBUTE: True}
        write_files(temporary_path, encode_zarr_embedding(values, ids, group_attributes=attributes))


FORMATS = [
    EmbeddingFormat(
        "zarr",
        (".zarr",),
        _read_vectors,
        _write_vectors,
        lambda file: not file.peek() and _is_zarr(file),
    )
]
