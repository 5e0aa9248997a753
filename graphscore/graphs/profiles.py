"""Structural profiles: features that describe each node's role, not its position."""

import threading

import numpy as np

from graphscore.graphs.graph import Graph
from graphscore.graphs.structure import compute_core_numbers, sum_triangle_weights

_DAMPING, _PAGERANK_ITERATIONS = 0.85, 40

_cache_lock = threading.Lock()


def compute_profiles(graph: Graph) -> np.ndarray:
    """Compute each node's structural features, standardized over the nodes with edges.

    The features are the clustering coefficient and the logarithms of degree, core number, mean
    neighbor degree and PageRank; also strength if weighted, and in- and out-degree if directed.
    They are computed once per graph.
    """
    with _cache_lock:
        cache = vars(graph)  # as for a cached property, so that it is shared with the graph
        if "profiles" not in cache:
            cache["profiles"] = _compute_features(graph)
        return cache["profiles"].copy()


def _compute_features(graph: Graph) -> np.ndarray:
    simple_graph = graph.unweighted().undirected()
    adjacency, has_edges = simple_graph.adjacency, ~graph.isolated
    degrees = np.maximum(np.diff(adjacency.indptr), 1.0)
    pagerank = degrees / degrees.mean()
    for _ in range(_PAGERANK_ITERATIONS):
        pagerank = 1 - _DAMPING + _DAMPING * (adjacency @ (pagerank / degrees))
    columns = [degrees, compute_core_numbers(simple_graph), adjacency @ degrees / degrees, pagerank]
    if graph.weighted:
        columns.append((graph.undirected().adjacency / graph.adjacency.data.max()).sum(axis=1))
    if graph.directed:
        columns += [1 + graph.unweighted().adjacency.sum(axis=axis) for axis in (0, 1)]
    clustering = sum_triangle_weights(adjacency) / np.maximum(degrees * (degrees - 1) / 2, 1)
    logarithms = np.log(np.maximum(np.column_stack(columns), np.finfo(float).tiny))
    # Rounding preserves ties that the summation order would break.
    features = np.column_stack([clustering, logarithms]).round(9)
    features = features[:, np.ptp(features[has_edges], axis=0) > 1e-8]
    return (features - features[has_edges].mean(axis=0)) / features[has_edges].std(axis=0)
