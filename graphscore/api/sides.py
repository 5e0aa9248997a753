"""The public function `extract_side`."""

from typing import Literal

import numpy as np
import xarray as xr

from graphscore.errors import InputError
from graphscore.graphs.graph import SIDE_PREFIXES
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.graphs.node_ids import argsort_ids, format_ids
from graphscore.io.coercion import load_unaligned_vectors
from graphscore.io.embedding_files import read_embedding
from graphscore.io.files import FilePath
from graphscore.io.types import EmbeddingLike
from graphscore.parameters import validate_parameter


def extract_side(vectors: EmbeddingLike, side: Literal["left", "right"]) -> xr.DataArray:
    """Return the vectors of one side of a bipartite graph, with their original ids.

    Parameters
    ----------
    vectors : EmbeddingLike
        Vectors or a file, with the ids `left:ID` and `right:ID`.
    side : {"left", "right"}
        The edges' sources, such as users, or their targets, such as items.

    Returns
    -------
    xarray.DataArray
        The vectors, sorted by their ids without the prefix. The ids are integers if all of them
        are written as integers, and otherwise strings.

    Raises
    ------
    InputError
        If some id has neither prefix, or none has that of `side`.

    Examples
    --------
    >>> vectors = {"left:10": [1.0], "left:7": [2.0], "right:7": [3.0]}
    >>> extract_side(vectors, "left").node.values.tolist()
    [7, 10]
    """
    prefix = f"{validate_parameter('side', side, Literal['left', 'right'])}:"
    vectors = read_embedding(vectors) if isinstance(vectors, FilePath) else vectors
    values, ids, origin = load_unaligned_vectors(vectors)
    if ids is None or not (ids := format_ids(ids)).str.startswith(SIDE_PREFIXES).all():
        raise InputError(
            f"{origin} has no sides: its ids must start with left: or right:. "
            "Read the graph with bipartite=True (--bipartite)"
        )
    rows = np.flatnonzero(ids.str.startswith(prefix))
    if len(rows) == 0:
        raise InputError(f"{origin} has no id that starts with {prefix}")
    original_ids = ids[rows].str.removeprefix(prefix)
    if original_ids.str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all():
        original_ids = original_ids.astype(np.int64)
    order = argsort_ids(original_ids)
    rows, trained_on, attributes = rows[order], None, {}
    if isinstance(vectors, xr.DataArray):
        attributes = vectors.attrs
        if "trained_on" in vectors.coords:
            trained_on = np.flatnonzero(vectors["trained_on"].to_numpy()[rows])
    return create_embedding_array(values[rows], original_ids[order], trained_on, **attributes)
