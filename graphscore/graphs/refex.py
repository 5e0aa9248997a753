"""Recursive structural features: ReFeX (Henderson et al., 2011)."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from graphscore.graphs.graph import Graph
from graphscore.graphs.structure import sum_triangle_weights
from graphscore.kernels.jit import kernel
from graphscore.limits import check_memory


def compute_recursive_features(graph: Graph, generations: int) -> np.ndarray:
    """Compute one row of features per node, in units of the mean edge weight.

    Each generation adds the neighborhood sums and means of the features retained by the previous
    one. Features whose bins differ by at most the generation index at every node are similar;
    only the earliest of each group of similar features is retained.
    """
    adjacency = graph.unweighted().undirected().adjacency
    n_neighbors = np.maximum(np.diff(adjacency.indptr), 1)[:, None]
    features, bins = [], np.empty((0, graph.n_nodes), np.int8)
    new_features = _compute_local_features(graph, adjacency)
    for generation in range(generations):
        if generation:
            check_memory("ReFeX", 6 * new_features.nbytes)
            sums = adjacency @ new_features
            new_features = np.hstack([sums, sums / n_neighbors])
        new_bins = np.array([compute_rank_bins(column) for column in new_features.T])
        is_distinct = _select_distinct_features(bins, new_bins, generation)
        if not is_distinct.any():
            break
        new_features, bins = new_features[:, is_distinct], np.vstack([bins, new_bins[is_distinct]])
        features.append(new_features)
    return np.hstack(features)


def compute_rank_bins(values: np.ndarray) -> np.ndarray:
    """Assign bin 0 to the lowest half, bin 1 to half of the remainder, etc.; ties share a bin."""
    # Round to float32 so that differences caused by summation order do not break ties.
    values = np.log1p(values).astype(np.float32)
    sorted_values, upper_bounds, n_binned = np.sort(values), [], 0
    while n_binned < len(values):
        upper_bounds.append(sorted_values[n_binned + max((len(values) - n_binned) // 2, 1) - 1])
        n_binned = int(np.searchsorted(sorted_values, upper_bounds[-1], side="right"))
    return np.searchsorted(upper_bounds, values).astype(np.int8)


def _compute_local_features(graph: Graph, adjacency: sparse.csr_array) -> np.ndarray:
    """Compute degrees and the internal and boundary weight of each egonet (node and neighbors)."""
    arcs = graph.adjacency / graph.adjacency.data.max()
    arcs /= arcs.data.mean()
    symmetric = (arcs + arcs.T).tocsr() if graph.directed else arcs
    degrees = symmetric.sum(axis=1)
    internal = degrees + sum_triangle_weights(symmetric)
    egonet_volume = degrees + adjacency @ degrees
    boundary = egonet_volume - 2 * internal
    boundary[boundary < 1e-12 * egonet_volume] = 0
    directed_degrees = [arcs.sum(axis=0), arcs.sum(axis=1)] if graph.directed else []
    return np.column_stack([degrees, *directed_degrees, internal, boundary])


def _select_distinct_features(
    old_bins: np.ndarray, new_bins: np.ndarray, tolerance: int
) -> np.ndarray:
    bins = np.vstack([old_bins, new_bins])
    is_similar = np.zeros((len(bins), len(bins)), np.bool_)
    _mark_similar_features(bins, tolerance, is_similar)
    representatives = np.unique(
        connected_components(is_similar, directed=False)[1], return_index=True
    )[1]
    return np.isin(np.arange(len(old_bins), len(bins)), representatives)


@kernel(allocates=False)
def _mark_similar_features(bins: np.ndarray, tolerance: int, is_similar: np.ndarray) -> None:
    for first in range(len(bins)):
        for second in range(first):
            is_similar[first, second] = True
            for node in range(bins.shape[1]):
                if abs(bins[first, node] - bins[second, node]) > tolerance:
                    is_similar[first, second] = False
                    break
