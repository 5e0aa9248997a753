import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from graphscore.embedders.force2vec import Force2Vec, _update_nodes
from graphscore.graphs.graph import Graph
from graphscore.kernels.random import create_random_state
from graphscore.kernels.rows import draw_padded_uniform
from tests.samples import planted


def compute_reference_update(z, graph, use_distance, negative, n_negatives, rate):
    for node, row in enumerate(graph.adjacency.toarray()):
        neighbors, negatives = z[row > 0], z[[negative] * n_negatives * (node != negative)]
        if use_distance:
            attractions = 2 / (1 + ((neighbors - z[node]) ** 2).sum(axis=1))
            squares = ((negatives - z[node]) ** 2).sum(axis=1)
            repulsions = np.minimum(2 / (squares * (1 + squares)), 5 / np.sqrt(squares))
            force = attractions @ (neighbors - z[node]) - repulsions @ (negatives - z[node])
            z[node] += rate / max(1, rate * attractions.sum()) * force
        else:
            attraction = expit(-neighbors @ z[node]) @ neighbors / (len(neighbors) + 1)
            z[node] += rate * (attraction - expit(negatives @ z[node]) @ negatives)
    return z


@given(st.integers(2, 150), st.booleans(), st.integers(1, 20), st.sampled_from([0.05, 1.0]))
def test_update_matches_reference_forces(dimension, use_distance, n_negatives, bound):
    graph, _ = planted(2, 20, inside=0.8)
    vectors = draw_padded_uniform(40, dimension, -bound, bound, np.random.default_rng(dimension))
    expected = compute_reference_update(
        vectors.astype(float), graph, use_distance, 7, n_negatives, 0.05
    )
    offsets, targets, _ = graph.arcs
    arcs = offsets[:-1], np.diff(offsets), targets
    buffers = np.zeros(80, np.int64), np.zeros(80, np.float32)
    _update_nodes(
        vectors,
        *arcs,
        use_distance,
        n_negatives,
        np.array([7]),
        0.05,
        0,
        40,
        *buffers,
        create_random_state(0),
    )
    assert vectors == pytest.approx(expected, abs=2e-3)


def test_hub_stays_near_the_mean_of_its_leaves():
    vectors = Force2Vec().embed(Graph.from_edges([(0, leaf) for leaf in range(1, 3000)]), 4)
    assert np.linalg.norm(vectors[0] - vectors[1:].mean(axis=0)) < 0.2 * vectors.std()


@pytest.mark.parametrize("similarity", ["t_distribution", "sigmoid", "random_walk"])
def test_distance_is_independent_of_node_index(similarity):
    edges = np.random.default_rng(0).integers(4000, size=(9000, 2))
    graph = Graph.from_edges(edges, nodes=range(4000))
    vectors = Force2Vec(similarity=similarity, epochs=100).embed(graph, 32, threads=2)
    adjacent_id_distances, distant_id_distances = (
        np.linalg.norm(vectors - np.roll(vectors, shift, 0), axis=1) for shift in (1, 1234)
    )
    assert adjacent_id_distances.mean() == pytest.approx(distant_id_distances.mean(), rel=0.015)
