"""A test of whether a graph has any structure beyond its degrees."""

import numpy as np
from scipy import sparse, special

from graphscore.graphs.community.ecg import compute_modularity, run_louvain
from graphscore.graphs.graph import Graph
from graphscore.graphs.structure import sum_triangle_weights

_SWAP_ROUNDS = 20
# Larger graphs get fewer samples, since their statistics vary less.
_EDGES_OVER_ALL_SAMPLES, _MIN_SAMPLES, _MAX_SAMPLES = 200_000, 4, 20


def compute_null_p_value(graph: Graph, seed: int) -> float:
    """Test the graph against random graphs with the same degrees, sides and set of weights.

    The statistics are Louvain's modularity and the triangle count. Each is compared with its
    values on rewired copies by a one-sided t prediction interval, and the smaller p-value is
    doubled. Directions are ignored.
    """
    graph = graph.undirected()
    triangle_count, degrees = _count_triangles(graph), np.diff(graph.adjacency.indptr)
    # The configuration model's mean is an upper bound for simple graphs. Most real graphs have
    # so many more triangles that no rewiring is needed.
    bound = 2 * (np.sum(degrees * (degrees - 1.0)) / degrees.sum()) ** 3 / 6 + 10
    if triangle_count > bound + 6 * np.sqrt(bound):
        return float(special.pdtrc(triangle_count, bound))

    rng = np.random.default_rng(seed)
    sample_count = min(max(_EDGES_OVER_ALL_SAMPLES // graph.n_edges, _MIN_SAMPLES), _MAX_SAMPLES)
    samples = np.array([_measure(rewire_edges(graph, rng), seed) for _ in range(sample_count)])
    means, deviations = samples.mean(axis=0), samples.std(axis=0, ddof=1)
    # The floors keep rounding, and the granularity of small counts, from appearing significant.
    deviations = np.maximum(deviations, [1e-4, np.sqrt(means[1]) + 1])
    statistics = (_measure(graph, seed) - means) / (deviations * np.sqrt(1 + 1 / sample_count))
    return min(1.0, 2 * float(special.stdtr(sample_count - 1, -statistics.max())))


def rewire_edges(graph: Graph, rng: np.random.Generator) -> Graph:
    """Randomize an undirected graph by double-edge swaps, and shuffle its weights.

    Each round pairs all edges, and applies the swaps that create no loop or parallel edge. In a
    bipartite graph every `left:` id sorts before every `right:` id, so each source is a left node,
    and swapping only targets preserves the sides.
    """
    sources, targets, weights = graph.edges()
    edges, n_nodes = np.column_stack([sources, targets]).astype(np.int64), graph.n_nodes
    pair_count = len(edges) // 2

    def encode(pairs: np.ndarray) -> np.ndarray:
        first, second = pairs.T
        return np.minimum(first, second) * n_nodes + np.maximum(first, second)

    def swap_halves(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values[pair_count:], values[:pair_count]])

    for _ in range(_SWAP_ROUNDS):
        edges = edges.take(rng.permutation(len(edges)), axis=0)
        if graph.sides is None:
            edges[:pair_count:2] = edges[:pair_count:2, ::-1].copy()
        proposed = edges[: 2 * pair_count].copy()
        proposed[:, 1] = swap_halves(proposed[:, 1])
        keys = np.concatenate([encode(proposed), encode(edges)])
        _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
        is_valid = (counts[inverse[: len(proposed)]] == 1) & (proposed[:, 0] != proposed[:, 1])
        accepted = np.flatnonzero(is_valid & swap_halves(is_valid))
        edges[accepted] = proposed[accepted]
    endpoints = tuple(edges.T.astype(np.int32))
    upper = sparse.csr_array((rng.permutation(weights), endpoints), graph.adjacency.shape)
    return Graph(graph.nodes, (upper + upper.T).tocsr())


def _measure(graph: Graph, seed: int) -> np.ndarray:
    return np.array([compute_modularity(graph, run_louvain(graph, seed)), _count_triangles(graph)])


def _count_triangles(graph: Graph) -> float:
    return float(sum_triangle_weights(graph.unweighted().adjacency).sum() / 3)
