"""Core numbers and triangle counts of the nodes of an undirected graph."""

import numpy as np
from scipy import sparse

from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import kernel
from graphscore.kernels.simd import prefetch

_PREFETCH_DISTANCE = 16


def compute_core_numbers(graph: Graph) -> np.ndarray:
    """Compute for each node the largest k such that it is in a subgraph of minimum degree k."""
    offsets, targets, _ = graph.arcs
    degrees = np.diff(offsets).astype(np.int32)
    order = np.argsort(degrees, stable=True).astype(np.int32)
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order))
    bucket_starts = np.concatenate([[0], np.cumsum(np.bincount(degrees))])
    _compute_cores(offsets, targets, degrees, order, positions, bucket_starts)
    return degrees


@kernel(allocates=False)
def _compute_cores(
    offsets: np.ndarray,
    targets: np.ndarray,
    degrees: np.ndarray,
    order: np.ndarray,
    positions: np.ndarray,
    bucket_starts: np.ndarray,
) -> None:
    """Run the Batagelj-Zaveršnik algorithm; `order` stays sorted by remaining degree."""
    for index in range(len(order)):
        node = order[index]
        for arc in range(offsets[node], offsets[node + 1]):
            neighbor = targets[arc]
            if degrees[neighbor] > degrees[node]:
                bucket_start = bucket_starts[degrees[neighbor]]
                displaced = order[bucket_start]
                order[bucket_start], order[positions[neighbor]] = neighbor, displaced
                positions[displaced] = positions[neighbor]
                positions[neighbor] = bucket_start
                bucket_starts[degrees[neighbor]] += 1
                degrees[neighbor] -= 1


def sum_triangle_weights(adjacency: sparse.csr_array) -> np.ndarray:
    """Sum the edge weights among each node's neighbors; with unit weights, count its triangles."""
    n_nodes, degrees = adjacency.shape[0], np.diff(adjacency.indptr)
    # Orienting each edge toward its higher-degree endpoint bounds the cost by O(m^1.5).
    ranks = np.argsort(np.argsort(degrees, stable=True)).astype(np.int32)
    is_forward = np.repeat(ranks, degrees) < ranks[adjacency.indices]
    offsets = np.concatenate([[0], np.cumsum(is_forward)])[adjacency.indptr]
    targets, triangle_weights = adjacency.indices[is_forward].astype(np.int32), np.zeros(n_nodes)
    _accumulate_triangle_weights(
        offsets, targets, adjacency.data[is_forward], np.zeros(n_nodes), triangle_weights
    )
    return triangle_weights


@kernel(allocates=False)
def _accumulate_triangle_weights(
    offsets: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    weights_from_low: np.ndarray,
    triangle_weights: np.ndarray,
) -> None:
    for low in range(len(triangle_weights)):
        for arc in range(offsets[low], offsets[low + 1]):
            weights_from_low[targets[arc]] = weights[arc]
            prefetch(offsets, targets[min(arc + 2 * _PREFETCH_DISTANCE, len(targets) - 1)])
            prefetch(targets, offsets[targets[min(arc + _PREFETCH_DISTANCE, len(targets) - 1)]])
        for arc in range(offsets[low], offsets[low + 1]):
            middle = targets[arc]
            for second_arc in range(offsets[middle], offsets[middle + 1]):
                high = np.uint32(targets[np.uint64(second_arc)])
                if weights_from_low[high] > 0:
                    triangle_weights[low] += weights[second_arc]
                    triangle_weights[middle] += weights_from_low[high]
                    triangle_weights[high] += weights[arc]
        for arc in range(offsets[low], offsets[low + 1]):
            weights_from_low[targets[arc]] = 0
