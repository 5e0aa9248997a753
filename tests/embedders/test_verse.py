import numpy as np
import pytest
from scipy.special import expit

from graphscore.embedders.verse import VERSE
from graphscore.embedders.walks.walker import END
from graphscore.errors import ParameterError
from graphscore.graphs.graph import Graph
from graphscore.kernels.random import create_random_state

ARCS = [(0, 1), (0, 2), (1, 2), (2, 0), (2, 3), (4, 0), (4, 2)]


def compute_pagerank(matrix, damping):
    """Compute the endpoint distribution per start node; nodes without out-arcs are absorbing."""
    transitions = matrix + np.diag(matrix.sum(axis=1) == 0)
    transitions /= transitions.sum(axis=1, keepdims=True)
    return (1 - damping) * np.linalg.inv(np.eye(len(matrix)) - damping * transitions)


@pytest.mark.parametrize("weights", [None, [1, 4, 2, 1, 3, 5, 1]])
@pytest.mark.parametrize("similarity", ["pagerank", "adjacency", "simrank"])
def test_pairs_follow_the_similarity(similarity, weights):
    graph = Graph.from_edges(ARCS, weights, directed=True, nodes=range(6))
    matrix = graph.adjacency.toarray()
    expected = {
        "pagerank": compute_pagerank(matrix, 0.7),
        "adjacency": matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1),
        "simrank": compute_pagerank(matrix.T, 0.7) @ compute_pagerank(matrix, 0.7),
    }[similarity]
    verse = VERSE(similarity=similarity, **({} if similarity == "adjacency" else {"damping": 0.7}))
    pairs = verse.create_sampler(graph).sample(600_000, create_random_state(0))
    counts = np.zeros((6, 6))
    np.add.at(counts, tuple(pairs[pairs[:, 1] != END].T), 1)
    assert counts / 100_000 == pytest.approx(expected, abs=0.025)


def test_training_reaches_the_loss_optimum():
    graph = Graph.from_edges([(node, (node + 1) % 12) for node in range(12)])
    similarities = compute_pagerank(graph.adjacency.toarray(), 0.85)
    z = np.random.default_rng(0).normal(size=(12, 16)) / 10
    for _ in range(5000):
        dots = z @ z.T
        z += (similarities * expit(np.log(12) - dots) - 3 / 12 * expit(dots - np.log(12 / 3))) @ z
    vectors = VERSE(epochs=300_000, learning_rate=0.001).embed(graph, 16)
    assert vectors @ vectors.T == pytest.approx(z @ z.T, abs=0.1)


def test_damping_is_rejected_for_adjacency_similarity():
    with pytest.raises(ParameterError, match="does not apply"):
        VERSE(similarity="adjacency", damping=0.5)
