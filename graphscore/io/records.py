"""The records that readers return, and their construction from arrays."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import as_ids, format_id_sample
from graphscore.kernels.scratch import allocate_scratch, generate_row_blocks

if TYPE_CHECKING:
    import xarray as xr

_LOAD_BYTES = 2**26

POSITION = "position"
"""The name of a label index that holds row indices into `graph.nodes` instead of node ids."""


class AttributedGraph(NamedTuple):
    """A graph with features and labels that are not yet validated or joined to its nodes."""

    graph: Graph
    features: np.ndarray | None = None
    labels: np.ndarray | sparse.sparray | None = None


class Vectors(NamedTuple):
    """A validated matrix with one row per node."""

    values: np.ndarray
    ids: pd.Index | None
    """None if the rows are in `graph.nodes` order."""
    origin: str
    """The path or description of the input, for messages."""


def create_vectors(array: Any, ids: pd.Index | None, origin: str) -> Vectors:
    """Validate `array`, and that `ids` has one unique id per row."""
    if ids is not None and len(ids) != len(array):
        raise InputError(f"{origin} has {len(array):,} vectors, but {len(ids):,} ids")
    if ids is not None and ids.has_duplicates:
        duplicates = ids[ids.duplicated()].unique()
        raise InputError(f"{origin} has several vectors for {format_id_sample(duplicates)}")
    return Vectors(validate_matrix(array, origin, ids), ids, origin)


def convert_data_array(array: xr.DataArray, origin: str, *, is_lazy: bool = False) -> Vectors:
    """Convert a two-dimensional DataArray, with ids from its node coordinate if it has one.

    If `is_lazy`, `array` is backed by a Zarr file, and is read chunk by chunk.
    """
    if array.ndim != 2:
        raise InputError(f"{origin} must have dimensions (node, component), got {array.dims}")
    array = array.transpose("node", ...) if "node" in array.dims else array
    index = array.indexes.get(array.dims[0])
    values = array.variable if is_lazy else array.data
    return create_vectors(values, None if index is None else as_ids(index), origin)


def create_vector_frame(values: np.ndarray, ids: pd.Index | None) -> pd.DataFrame:
    """Return the columns `node` (if `ids` is not None), `x0`, `x1`, … for a tabular writer."""
    frame = pd.DataFrame(values, copy=False).add_prefix("x")
    if ids is not None:
        frame.insert(0, "node", ids)
    return frame


def validate_matrix(array: object, origin: str, ids: pd.Index | None = None) -> np.ndarray:
    """Return a finite matrix: float32 if that conversion is lossless, otherwise float64."""
    if _is_chunked_matrix(array):
        array = _load_chunked_matrix(array)
    try:
        values = np.asarray(array)
        if values.dtype.kind not in "iufbO":
            raise ValueError(f"got {values.dtype}")
        values = values.astype(
            np.result_type(values.dtype, "f4").char.replace("O", "d"), copy=False
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{origin} must be equal-length rows of real numbers: {error}") from None
    if values.ndim != 2 or 0 in values.shape:
        raise InputError(f"{origin} must have shape (nodes, dimension), got {values.shape}")
    blocks = generate_row_blocks(*values.shape)
    is_finite = np.concatenate([np.isfinite(values[block]).all(axis=1) for block in blocks])
    if not is_finite.all():
        row = int(is_finite.argmin())
        location = f"row {row + 1}" if ids is None else f"node {ids[row : row + 1].tolist()[0]!r}"
        raise InputError(f"{origin}, {location}: the vector contains NaN or infinity")
    return values if values.itemsize <= 8 else values.astype(np.float64)


def _is_chunked_matrix(array: Any) -> bool:
    """Return whether `array` is a Dask, Zarr or xarray matrix of numbers and of known size."""
    is_matrix = hasattr(array, "chunks") and getattr(array, "ndim", 0) == 2
    return is_matrix and array.size > 0 and array.dtype.kind in "iufb"


def _load_chunked_matrix(array: Any) -> np.ndarray:
    """Load whole rows of chunks at a time, so that the matrix need not fit in memory."""
    values = allocate_scratch(array.shape, np.result_type(array.dtype, "f4"))
    # A lazy xarray variable has no chunks of its own, and records those of its file.
    file_chunks = getattr(array, "encoding", {}).get("preferred_chunks")
    chunk_size = file_chunks[array.dims[0]] if file_chunks else np.max((array.chunks or [1])[0])
    block_size = chunk_size * max(1, _LOAD_BYTES // (chunk_size * values[0].nbytes))
    for start in range(0, len(values), block_size):
        values[start : start + block_size] = array[start : start + block_size]
    return values


def convert_label_array(array: Any, origin: str) -> pd.Series:
    """Convert one label per node, or a 0/1 indicator matrix, to a Series indexed by position."""
    if sparse.issparse(array) and 1 in array.shape:
        array = array.toarray()
    if getattr(array, "ndim", 1) == 2 and 1 not in array.shape:
        message = f"{origin} must be one label per node, or a matrix of 0 and 1"
        if array.dtype.kind not in "iufb":
            raise InputError(message)
        matrix = sparse.coo_array(array, copy=True)
        matrix.eliminate_zeros()
        if (matrix.data != 1).any():
            raise InputError(message)
        labels = pd.Series(matrix.col.astype(np.int64), matrix.row).sort_index(kind="stable")
        if len(unlabeled := pd.RangeIndex(array.shape[0]).difference(labels.index)):
            labels = pd.concat([labels.astype("Int64"), pd.Series(None, unlabeled, "Int64")])
        return labels.rename("label").rename_axis(POSITION)
    try:
        values = array.ravel() if isinstance(array, np.ndarray) else list(array)
    except TypeError:
        raise InputError(f"{origin} cannot be a {type(array).__name__}") from None
    return pd.Series(values, name="label").rename_axis(POSITION)


def validate_single_label(labels: pd.Series, origin: str) -> pd.Series:
    """Drop duplicate (node, label) pairs, and reject a node that has several labels."""
    labels = drop_duplicate_labels(labels)
    if labels.index.has_duplicates:
        sample = format_id_sample(labels.index[labels.index.duplicated()].unique())
        raise InputError(f"{origin} assigns nodes to several communities: {sample}")
    return labels


def drop_duplicate_labels(labels: pd.Series) -> pd.Series:
    """Keep the first occurrence of each (node, label) pair."""
    if not labels.index.has_duplicates:
        return labels
    pairs = pd.DataFrame({"node": labels.index, "label": labels.array})
    return labels[~pairs.duplicated().to_numpy()]
