"""Node pairs for link prediction: held-out edges and sampled non-edges.

A pair is unordered, and a set of pairs is a (k, 2) array of node indices, the lower one first.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from graphscore.errors import NotApplicableError
from graphscore.graphs.edge_times import drop_later_weights, get_edge_times
from graphscore.graphs.graph import Graph

_MAX_SAMPLING_ATTEMPTS = 200


def get_edge_pairs(graph: Graph) -> np.ndarray:
    """Return the pairs that have an edge in either direction."""
    return np.column_stack(graph.undirected().edges()[:2]).astype(np.int64)


def split_edges(
    graph: Graph, test_fraction: float, rng: np.random.Generator
) -> tuple[Graph, np.ndarray]:
    """Remove `test_fraction` of the pairs in both directions; return the graph and those pairs.

    Every node retains an edge, so the fraction removed from a very sparse graph is smaller.
    """
    pairs = rng.permutation(get_edge_pairs(graph))
    last_pair_index = np.full(graph.n_nodes, -1)
    np.maximum.at(last_pair_index, pairs.ravel(), np.repeat(np.arange(len(pairs)), 2))
    removable = np.delete(pairs, last_pair_index[last_pair_index >= 0], axis=0)
    test_edges = removable[: max(1, round(test_fraction * len(pairs)))]
    if len(test_edges) == 0:
        raise NotApplicableError("no edge can be held out without isolating a node")
    return remove_pairs(graph, test_edges), test_edges


def split_latest_edges(graph: Graph, test_fraction: float) -> tuple[Graph, np.ndarray]:
    """Remove the latest `test_fraction` of the pairs; return the graph and those pairs.

    Pairs with equal times stay together, so every removed pair is later than every other one.
    The remaining weights exclude the rows after the cutoff.
    """
    pairs = get_edge_pairs(graph)
    times = get_edge_times(graph, *pairs.T)
    values, counts = np.unique(times, return_counts=True)
    if len(values) == 1:
        raise NotApplicableError("all edges have the same time")
    errors = np.abs(np.cumsum(counts[:-1]) - (1 - test_fraction) * len(pairs))
    cutoff = values[errors.argmin()]
    test_edges = pairs[times > cutoff]
    return remove_pairs(drop_later_weights(graph, cutoff), test_edges), test_edges


def remove_pairs(graph: Graph, pairs: np.ndarray) -> Graph:
    """Return `graph` without `pairs`, and without its edge times, which would reveal them."""
    test_mask = sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=graph.adjacency.shape)
    train_adjacency = (graph.adjacency - graph.adjacency * (test_mask + test_mask.T)).tocsr()
    train_adjacency.sort_indices()
    return replace(graph, adjacency=train_adjacency, edge_times=None, edge_history=None)


def sample_non_edges(
    edges: np.ndarray,
    degrees: np.ndarray,
    excluded_pairs: np.ndarray,
    match_degrees: bool,
    rng: np.random.Generator,
    sides: np.ndarray | None = None,
) -> np.ndarray:
    """Sample, for each of `edges`, a pair of non-isolated nodes that is not in `excluded_pairs`.

    If `match_degrees`, its endpoints have the same `degrees` as the edge's, or the closest
    degrees for which sampling succeeds. With `sides`, they are on the same sides as the edge's.
    """
    n_nodes = len(degrees)
    sides = np.zeros(n_nodes, np.int8) if sides is None else sides
    sort_keys = degrees + np.int64(n_nodes) * sides
    nodes = np.argsort(sort_keys, kind="stable")
    nodes = nodes[degrees[nodes] > 0]
    excluded_keys = np.unique(excluded_pairs @ [n_nodes, 1])
    low, high = _find_equal_ranges(sort_keys[nodes], sort_keys[edges])
    side_low, side_high = _find_equal_ranges(sides[nodes], sides[edges])
    non_edges, pending = np.empty_like(edges), np.arange(len(edges))
    for attempt in range(_MAX_SAMPLING_ATTEMPTS):
        rank_margin = int(1.25**attempt) - 1 if match_degrees else n_nodes
        ranks = rng.integers(
            np.maximum(low[pending] - rank_margin, side_low[pending]),
            np.minimum(high[pending] + rank_margin, side_high[pending]),
        )
        non_edges[pending] = samples = np.sort(nodes[ranks], axis=1)
        keys = samples @ [n_nodes, 1]
        is_excluded = excluded_keys.take(np.searchsorted(excluded_keys, keys), mode="clip") == keys
        pending = pending[is_excluded | (samples[:, 0] == samples[:, 1])]
        if len(pending) == 0:
            return non_edges
    raise NotApplicableError("the graph is too dense to sample enough non-edges")


def _find_equal_ranges(ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.searchsorted(ordered, values, "left"), np.searchsorted(ordered, values, "right")
