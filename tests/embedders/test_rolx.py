import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphscore.embedders.rolx import RolX
from graphscore.graphs.graph import Graph
from graphscore.graphs.refex import compute_rank_bins, compute_recursive_features
from tests.samples import planted


def compute_reference_features(graph):
    arcs = graph.adjacency.toarray() / graph.adjacency.data.mean()
    symmetric = arcs + arcs.T if graph.directed else arcs
    egonets = (symmetric > 0) | np.eye(len(symmetric), dtype=bool)
    new_features = [
        symmetric.sum(1),
        *([arcs.sum(0), arcs.sum(1)] if graph.directed else []),
        np.array([symmetric[ego][:, ego].sum() / 2 for ego in egonets]),
        np.array([symmetric[ego][:, ~ego].sum() for ego in egonets]),
    ]
    features = []
    for generation in range(10):
        bins = np.array([compute_rank_bins(feature) for feature in features + new_features])
        similarity_graph = nx.Graph(abs(bins[:, None] - bins).max(axis=2) <= generation)
        representatives = {min(group) for group in nx.connected_components(similarity_graph)}
        new_features = [
            feature
            for index, feature in enumerate(new_features, len(features))
            if index in representatives
        ]
        features += new_features
        sums = [(symmetric > 0) @ feature for feature in new_features]
        new_features = sums + [feature / np.maximum((symmetric > 0).sum(1), 1) for feature in sums]
    return np.transpose(features)


@given(seed=st.integers(0, 1000), directed=st.booleans(), weighted=st.booleans())
def test_features_match_reference(seed, directed, weighted):
    graph, _ = planted(2, 25, 0.15, 0.02, seed, directed, weighted)
    assert compute_recursive_features(graph, 10) == pytest.approx(compute_reference_features(graph))


def test_bins_halve_remainder_and_preserve_ties():
    assert compute_rank_bins(np.arange(8.0)).tolist() == [0, 0, 0, 0, 1, 1, 2, 3]
    tied_values = np.array([9, 0.3, 0.1 + 0.2, 0.3, 0, 5])
    assert compute_rank_bins(tied_values).tolist() == [2, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("logarithm", [True, False])
@pytest.mark.parametrize("dimension", [2, 4, 32])
def test_automorphic_barbell_nodes_have_equal_roles(dimension, logarithm):
    graph = Graph.from_edges(nx.barbell_graph(10, 10).edges)
    roles = RolX(logarithm=logarithm).embed(graph, dimension)
    np.testing.assert_allclose(roles, roles[::-1], atol=1e-6)
    assert roles.min() >= 0
    clique, junction, path_node = roles[[0, 9, 14]]
    for first, second in (clique, junction), (clique, path_node), (junction, path_node):
        assert np.linalg.norm(first - second) > 0.01 * np.linalg.norm(clique)


@pytest.mark.filterwarnings("error")
def test_components_beyond_feature_rank_are_zero():
    ring = RolX().embed(Graph.from_edges(nx.cycle_graph(9).edges), 4)
    assert np.array_equal(ring > 0, np.tile([True, False, False, False], (9, 1)))
    cliques = nx.disjoint_union_all(nx.complete_graph(size) for size in (2, 3, 5, 8))
    assert len(np.unique(RolX().embed(Graph.from_edges(cliques.edges), 8).round(4), axis=0)) == 4


def test_result_is_invariant_to_weight_scale():
    graph, _ = planted(weighted=True)
    sources, targets, weights = graph.edges()
    scaled = Graph.from_endpoints(sources, targets, weights * 1e200)
    np.testing.assert_allclose(RolX().embed(scaled, 4), RolX().embed(graph, 4), atol=1e-4)
