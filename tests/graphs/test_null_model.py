import numpy as np
import pytest

import graphscore as gs
from graphscore.graphs.null_model import compute_null_p_value, rewire_edges
from graphscore.scoring.metrics.signal import SIGNIFICANCE_LEVEL


def create_random_graph(n_nodes, mean_degree, exponent, seed):
    """Draw a Chung-Lu graph; `exponent` 0 gives an Erdős-Rényi graph."""
    weights = np.arange(1, n_nodes + 1) ** -float(exponent)
    probabilities = np.outer(weights, weights) * mean_degree * n_nodes / weights.sum() ** 2
    draws = np.random.default_rng(seed).random(probabilities.shape)
    return gs.Graph.from_edges(np.argwhere(np.triu(draws < probabilities, 1)))


def create_bipartite_graph(group_count):
    rng = np.random.default_rng(0)
    users = rng.integers(200, size=1500)
    items = rng.integers(100 // group_count, size=1500) * group_count + users % group_count
    pairs = {(f"left:{user}", f"right:{item}") for user, item in zip(users, items, strict=True)}
    return gs.Graph.from_edges(sorted(pairs))


@pytest.mark.parametrize("graph", [create_random_graph(200, 8, 0.5, 0), create_bipartite_graph(4)])
def test_rewiring_preserves_degrees_and_sides_and_replaces_most_edges(graph):
    rewired = rewire_edges(graph, np.random.default_rng(0))
    assert np.array_equal(rewired.adjacency.indptr, graph.adjacency.indptr)
    assert not rewired.weighted and not rewired.adjacency.diagonal().any()
    assert np.array_equal(rewired.sides, graph.sides)
    assert (rewired.adjacency * graph.adjacency).nnz < 0.25 * graph.adjacency.nnz


@pytest.mark.parametrize(("mean_degree", "exponent"), [(3, 0), (10, 0), (60, 0), (8, 0.5)])
def test_random_graphs_have_no_signal(mean_degree, exponent):
    graph = create_random_graph(300, mean_degree, exponent, seed=1)
    assert compute_null_p_value(graph, 0) > SIGNIFICANCE_LEVEL


def test_structured_graphs_have_signal():
    lattice = [(node, node + step) for node in range(400) for step in (1, 20)]
    complete = np.argwhere(np.tri(30, k=-1))
    weights = np.where(complete[:, 0] % 3 == complete[:, 1] % 3, 5.0, 1.0)
    for graph in (
        gs.datasets.load("karate"),
        gs.Graph.from_edges(lattice),
        gs.Graph.from_edges(complete, weights),
        create_bipartite_graph(4),
    ):
        assert compute_null_p_value(graph, 0) < SIGNIFICANCE_LEVEL
    assert compute_null_p_value(create_bipartite_graph(1), 0) > SIGNIFICANCE_LEVEL
