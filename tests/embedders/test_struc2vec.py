import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from graphscore.embedders import struc2vec
from graphscore.embedders.struc2vec import Struc2Vec, select_candidate_pairs
from graphscore.embedders.walks.layered import compute_layer_weights, create_layered_walker
from graphscore.embedders.walks.ring_distances import RingFinder, compute_ring_distances
from graphscore.errors import LimitError
from graphscore.graphs.graph import Graph
from graphscore.kernels.random import create_random_state
from tests.samples import planted


def compute_reference_dtw(left, right):
    table = np.full((len(left) + 1, len(right) + 1), np.inf)
    table[0, 0] = 0
    for i, (a, m) in enumerate(left):
        for j, (b, n) in enumerate(right):
            cost = ((max(a, b) + 0.5) / (min(a, b) + 0.5) - 1) * max(m, n)
            table[i + 1, j + 1] = cost + min(table[i, j], table[i + 1, j], table[i, j + 1])
    return table[-1, -1] if left and right else np.inf


def compute_all_distances(graph, layers, compress):
    pairs = select_candidate_pairs(graph, graph.n_nodes, None)
    rings = RingFinder(graph).find_rings(layers, compress, 1)
    return pairs, compute_ring_distances(rings, np.int64(pairs.indptr), np.int64(pairs.indices), 2)


@pytest.mark.parametrize("compress", [False, True])
def test_distances_match_reference_dtw(compress):
    graph, _ = planted(2, 12, 0.25, 0.01)
    degrees, hops = np.diff(graph.arcs.offsets), sparse.csgraph.shortest_path(graph.adjacency)

    def get_ring(node, layer):
        ring_degrees = np.sort(degrees[hops[node] == layer])
        return (
            list(zip(*np.unique_counts(ring_degrees), strict=True))
            if compress
            else [(d, 1) for d in ring_degrees]
        )

    pairs, distances = compute_all_distances(graph, 6, compress)
    expected = [
        [
            compute_reference_dtw(get_ring(u, k), get_ring(v, k))
            for u, v in np.transpose(pairs.nonzero())
        ]
        for k in range(6)
    ]
    assert np.isinf(distances).any()
    assert distances == pytest.approx(np.cumsum(expected, axis=0), rel=1e-5, abs=1e-5)


def test_large_distances_do_not_underflow():
    pairs = sparse.csr_array(~np.tri(3, dtype=bool))
    weights = compute_layer_weights(pairs, np.float32([5000, 5001, np.inf])).toarray()
    probability = 1 / (1 + np.exp(-1))
    assert weights == pytest.approx(
        np.array([[0, probability, 1 - probability], [1, 0, 0], [1, 0, 0]])
    )


def test_transitions_match_multilayer_markov_chain():
    graph, _ = planted(1, 9, 0.3, seed=3)
    pairs, distances = compute_all_distances(graph, 5, False)
    layers = [compute_layer_weights(pairs, layer) for layer in distances]
    weights = np.array([layer.toarray() for layer in layers])
    n_layers = weights[:, 0].any(axis=1).sum()
    transitions = np.zeros((n_layers, n_layers))
    for k in range(n_layers):
        odds = np.log((weights[k, 0] > layers[k].data.mean()).sum() + np.e)
        transitions[k, min(k + 1, n_layers - 1)] += odds / (odds + 1)
        transitions[k, max(k - 1, 0)] += 1 / (odds + 1)
    exit_probabilities = 0.3 * np.linalg.inv(np.eye(n_layers) - 0.7 * transitions)[0]
    paths = np.zeros((100_000, 2), np.int32)
    create_layered_walker(pairs, distances, 0.3)(paths, create_random_state(0))
    frequencies = np.bincount(paths[:, 1], minlength=9) / len(paths)
    assert n_layers > 2 and frequencies == pytest.approx(
        exit_probabilities @ weights[:n_layers, 0], abs=0.005
    )


def test_candidates_are_bounded_in_count_and_similar_in_degree():
    graph = Graph.from_edges(nx.barabasi_albert_graph(600, 3, seed=0).edges)
    pairs, degrees = (
        select_candidate_pairs(graph, 12, np.random.default_rng(0)),
        np.diff(graph.arcs.offsets),
    )
    left, right = pairs.nonzero()
    partners = np.bincount([*left, *right])
    assert (left < right).all() and partners.min() >= 3 and partners.max() <= 12
    low, high = np.sort([degrees[left], degrees[right]], axis=0)
    n_between = np.searchsorted(np.sort(degrees), high) - np.searchsorted(
        np.sort(degrees), low, "right"
    )
    assert n_between.max() < 3


@pytest.mark.parametrize("parameters", [{}, {"compress": True, "candidates": 12, "layers": 3}])
def test_corresponding_nodes_of_isomorphic_components_have_similar_vectors(parameters):
    edges = np.array(nx.karate_club_graph().edges)
    vectors = Struc2Vec(walks=20, **parameters).embed(
        Graph.from_edges(np.vstack([edges, edges + 34])), 16
    )
    distances = cdist(vectors[:34], vectors[34:])
    assert np.diag(distances).mean() < 0.3 * distances.mean()


def test_a_large_hub_limits_the_layers():
    star = Graph.from_edges([(0, leaf) for leaf in range(1, 50_000)])
    assert (
        Struc2Vec()._select_layer_count(
            RingFinder(star), star.n_nodes, True, np.random.default_rng(0)
        )
        == 2
    )


def test_exceeding_the_step_limit_raises(monkeypatch):
    monkeypatch.setattr(struc2vec, "_MAX_STEPS", 10**4)
    with pytest.raises(LimitError, match="struc2vec's rings"):
        Struc2Vec().embed(planted()[0], 4)
