import numpy as np
import pytest
from scipy.special import expit

from graphscore.embedders.line import LINE
from graphscore.errors import ParameterError
from graphscore.graphs.graph import Graph


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_order_one_reaches_the_optimum_of_its_loss(optimiser):
    edges = np.argwhere(np.triu(np.ones((5, 5)), 1))
    graph = Graph.from_edges(edges, [9, 1, 2, 1, 1, 1, 3, 8, 1, 1])
    weights, degrees = graph.adjacency.toarray(), graph.adjacency.sum(axis=1)
    noise = np.outer(degrees, degrees**0.75) / (degrees**0.75).sum()
    noise = (noise + noise.T) / 2
    z = np.random.default_rng(0).normal(size=(5, 8)) / 10
    for _ in range(5000):
        z += 0.01 * (weights * expit(-z @ z.T) - noise * expit(z @ z.T)) @ z
    line = LINE(
        order=1,
        epochs=20_000,
        negatives=1,
        learning_rate=0.01,
        optimiser=optimiser,
        normalise=False,
    )
    vectors = line.embed(graph, 8)
    assert vectors @ vectors.T == pytest.approx(z @ z.T, abs=0.12)


def test_order_one_preserves_adjacency_and_order_two_preserves_neighborhoods():
    graph = Graph.from_edges(
        [(8 * k + a, 8 * k + 4 + b) for k in range(12) for a in range(4) for b in range(4)]
    )
    first_order, second_order = (LINE(order=order).embed(graph, 32) for order in (1, 2))
    assert first_order[0] @ first_order[4] > 0.9
    assert second_order[0] @ second_order[1] > 0.9 > second_order[0] @ second_order[4]


def test_both_orders_are_normalized_separately_and_concatenated():
    graph = Graph.from_edges([(node, (node + 1) % 20) for node in range(20)])
    vectors = LINE().embed(graph, 7)
    assert np.array_equal(vectors[:, :4], LINE(order=1).embed(graph, 4))
    assert np.array_equal(vectors[:, 4:], LINE(order=2).embed(graph, 3))
    assert np.linalg.norm(vectors[:, 4:], axis=1) == pytest.approx(1, abs=1e-5)
    with pytest.raises(ParameterError, match="requires dimension >= 2"):
        LINE().embed(graph, 1)
