"""The adjacency matrix of a list of edges, whose endpoints are int32 node indices."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from graphscore.errors import InputError
from graphscore.logging_utils import format_count, logger


def build_adjacency(
    sources: np.ndarray,
    targets: np.ndarray,
    n_nodes: int,
    weights: ArrayLike | None,
    directed: bool,
) -> sparse.csr_array:
    """Build the matrix. Drop loops and zero weights and merge repeated edges, with a warning."""
    values = None if weights is None else _validate_weights(weights, len(sources))
    loops = sources == targets
    is_valid = ~loops if values is None else ~loops & (values > 0)
    n_loops, n_valid = np.count_nonzero(loops), np.count_nonzero(is_valid)
    if n_valid < len(is_valid):
        sources, targets = sources[is_valid], targets[is_valid]
    if values is None:
        matrix = _build_unweighted_adjacency(sources, targets, n_nodes, directed)
    else:
        matrix = _build_weighted_adjacency(sources, targets, values[is_valid], n_nodes, directed)
    merge_template = "merged {}" if weights is None else "merged {}, adding the weights"
    changes = {
        "dropped {}": (n_loops, "loop"),
        "dropped {} of weight 0": (len(is_valid) - n_valid - n_loops, "edge"),
        merge_template: (n_valid - matrix.nnz // (1 if directed else 2), "repeated edge"),
    }
    if messages := [
        template.format(format_count(*count_and_noun))
        for template, count_and_noun in changes.items()
        if count_and_noun[0]
    ]:
        logger.warning("; ".join(messages))
    return matrix


def _validate_weights(weights: ArrayLike, n_edges: int) -> np.ndarray:
    try:
        values = np.asarray(weights, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"weights must be numbers: {error}") from None
    if values.shape != (n_edges,):
        raise InputError(f"weights must have shape ({n_edges},), one per edge, got {values.shape}")
    invalid = np.flatnonzero(~np.isfinite(values) | (values < 0))
    if len(invalid):
        raise InputError(
            f"edge {invalid[0] + 1} has weight {values[invalid[0]]}; "
            "weights must be finite and non-negative"
        )
    return values


def _build_unweighted_adjacency(
    sources: np.ndarray, targets: np.ndarray, n_nodes: int, directed: bool
) -> sparse.csr_array:
    """Build the matrix by sorting packed index pairs, which is faster than SciPy's conversion."""
    directions = [(sources, targets)] if directed else [(sources, targets), (targets, sources)]
    pairs = np.empty((len(directions), len(sources), 2), "<i4")
    for direction, (rows, columns) in zip(pairs, directions, strict=True):
        direction[:, 0], direction[:, 1] = columns, rows
    keys = pairs.view("<i8").ravel()
    keys.sort()
    is_unique = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_unique[1:])
    row_starts = np.searchsorted(keys, np.arange(n_nodes + 1) << 32)
    offsets = row_starts - np.searchsorted(np.flatnonzero(~is_unique), row_starts)
    indices = pairs.reshape(-1, 2)[:, 0][is_unique]
    weights = keys.view(np.float64)[: len(indices)]  # reuse the buffer to avoid page faults
    weights[:] = 1
    return sparse.csr_array((weights, indices, offsets.astype(np.int32)), (n_nodes, n_nodes))


def _build_weighted_adjacency(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray, n_nodes: int, directed: bool
) -> sparse.csr_array:
    if not directed:
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    matrix = sparse.coo_array((weights, (sources, targets)), shape=(n_nodes, n_nodes)).tocsr()
    if not np.isfinite(matrix.data).all():
        raise InputError("the sum of the weights of a repeated edge overflows to infinity")
    return matrix if directed else (matrix + matrix.T).tocsr()
