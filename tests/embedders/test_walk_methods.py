from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.metrics import roc_auc_score

import graphscore as gs
from graphscore.embedders.core.registry import make_embedder
from graphscore.embedders.gemsec import GEMSEC, compute_jaccard_indices
from graphscore.embedders.walks.coarsening import build_hierarchy, match_edges
from graphscore.errors import NotApplicableError, ParameterError
from graphscore.graphs.community.ecg import compute_modularity, run_louvain
from graphscore.graphs.graph import Graph
from tests.samples import planted


def compute_neighbor_purity(vectors, groups):
    """Compute the fraction of nodes whose nearest neighbor is in the same group."""
    distances = cdist(vectors, vectors) + np.diag(np.full(len(vectors), np.inf))
    return np.mean(groups[distances.argmin(axis=1)] == groups)


def with_features(graph, rows):
    return replace(graph, features=sparse.csr_array(np.float32(rows)))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("node2vec", {}),
        ("node2vec", {"p": 0.5, "q": 2, "plus": True}),
        ("deepwalk", {}),
        ("deepwalk", {"negatives": 5, "epochs": 2}),
        ("harp", {"coarsest": 10}),
        ("harp", {"coarsest": 10, "softmax": True, "negatives": 0}),
        ("gemsec", {}),
    ],
)
@pytest.mark.parametrize("threads", [1, 2])
def test_planted_groups_are_recovered(name, parameters, threads):
    graph, groups = planted(weighted=True)
    assert (
        compute_neighbor_purity(
            make_embedder(name, **parameters).embed(graph, 8, 0, threads), groups
        )
        > 0.9
    )


SHARED_OVERRIDES = {"walks": 3, "length": 11, "window": 2, "negatives": 2, "epochs": 2}
SHARED_OVERRIDES |= {"negative_weight": 1, "learning_rate": 0.05, "subsample": 0.0001}
SHARED_OVERRIDES |= {"rate_exponent": 0}
METHOD_OVERRIDES = {
    "node2vec": {"p": 2, "q": 2, "plus": False, "gamma": 1, "add_contexts": False},
    "deepwalk": {"softmax": False},
    "harp": {"softmax": True, "coarsest": 8},
    "struc2vec": {"softmax": True, "compress": True, "candidates": 4, "layers": 2, "stay": 0.9},
    "gemsec": {"clusters": 7, "gamma": 0.3, "final_gamma": 1, "smoothness": 0},
    "sine": {},
}


@pytest.mark.parametrize("name", METHOD_OVERRIDES)
def test_every_parameter_changes_the_result(name):
    graph, groups = planted(size=10, inside=0.5, weighted=True)
    graph, overrides = (
        with_features(graph, np.eye(4)[groups]),
        SHARED_OVERRIDES | METHOD_OVERRIDES[name],
    )
    base_parameters = {"walks": 1, "negatives": 5} | (
        {"q": 0.5, "plus": True} if name == "node2vec" else {}
    )
    assert set(overrides) == set(type(make_embedder(name)).model_fields) - {"direction"}
    baseline = make_embedder(name, **base_parameters).embed(graph, 4)
    for field, value in overrides.items():
        changed = make_embedder(name, **base_parameters | {field: value}).embed(graph, 4)
        assert not np.array_equal(changed, baseline), field


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("node2vec", {"p": 0}, "p should be greater"),
        ("node2vec", {"gamma": 1}, "plus=True"),
        ("node2vec", {"length": 1}, "length"),
        ("deepwalk", {"softmax": False}, "negatives must be"),
        ("deepwalk", {"negative_weight": 1}, "requires negatives >= 1"),
        ("struc2vec", {"layers": 0}, "layers"),
        ("gemsec", {"clusters": 500}, "clusters=500 exceeds the 120 nodes"),
    ],
)
def test_invalid_parameters_are_rejected(name, parameters, message):
    with pytest.raises(ParameterError, match=message):
        make_embedder(name, **parameters).embed(planted()[0], 4)


@pytest.mark.parametrize("name", ["node2vec", "deepwalk", "gemsec"])
def test_isolated_nodes_stay_near_the_origin(name):
    graph = Graph.from_edges(nx.karate_club_graph().edges, nodes=range(40))
    assert np.abs(make_embedder(name).embed(graph, 16)[34:]).max() <= 1 / 16


@pytest.mark.parametrize("name", ["node2vec", "deepwalk"])
def test_distances_predict_edges_when_degrees_are_skewed(name):
    rng, groups = np.random.default_rng(0), np.arange(600) % 12
    weights = np.geomspace(1, 60, 600)
    affinity = np.outer(weights, weights) * np.where(groups[:, None] == groups, 8, 1)
    graph = Graph.from_edges(
        np.argwhere(np.triu(rng.random(affinity.shape) < 0.06 * affinity / affinity.mean(), 1)),
        nodes=range(600),
    )
    is_edge = squareform(graph.adjacency.toarray())
    default_auc, uniform_rate_auc = (
        roc_auc_score(is_edge, -pdist(make_embedder(name, **parameters).embed(graph, 64)))
        for parameters in ({}, {"rate_exponent": 0, "learning_rate": 0.0125})
    )
    assert default_auc > 0.8 and uniform_rate_auc < 0.6


def test_coarse_adjacency_sums_fine_adjacency_by_group():
    graph = Graph.from_edges(nx.barabasi_albert_graph(500, 2, seed=0).edges, nodes=range(510))
    levels = build_hierarchy(graph, 20, np.random.default_rng(0))
    assert np.count_nonzero(levels[-1].graph.adjacency.sum(axis=1)) <= 20
    for (finer, (star_groups, edge_groups)), (coarser, _) in pairwise(levels):
        assert np.bincount(star_groups).max() <= 2 and np.bincount(edge_groups).max() <= 2
        membership = np.eye(coarser.n_nodes)[edge_groups[star_groups]]
        summed = membership.T @ finer.adjacency @ membership
        assert np.array_equal(coarser.adjacency.toarray(), summed - np.diag(np.diag(summed)))


def test_a_star_halves_on_every_level():
    star = Graph.from_edges([(0, leaf) for leaf in range(1, 4000)])
    assert len(build_hierarchy(star, 100, np.random.default_rng(0))) == 7


def test_the_matching_is_maximal():
    graph, _ = planted(weighted=True)
    partners = match_edges(graph, np.random.default_rng(0))
    matching = {(node, int(partner)) for node, partner in enumerate(partners) if node < partner}
    assert nx.is_maximal_matching(nx.from_scipy_sparse_array(graph.adjacency), matching)


def test_jaccard_indices_match_networkx():
    graph, _ = planted()
    arcs = np.transpose(graph.adjacency.nonzero()).tolist()
    expected = nx.jaccard_coefficient(nx.from_scipy_sparse_array(graph.adjacency), arcs)
    assert compute_jaccard_indices(graph) == pytest.approx([index for *_, index in expected])


def test_gemsec_recovers_planted_groups_and_gamma_reduces_their_variance():
    graph, groups = planted()
    assert GEMSEC().communities(graph).tolist() == groups.tolist()
    low_gamma, high_gamma = (
        GEMSEC(gamma=gamma, final_gamma=gamma).embed(graph, 16)[:30] for gamma in (0.001, 0.5)
    )
    assert high_gamma.std(axis=0).sum() < 0.5 * low_gamma.std(axis=0).sum()


def test_gemsec_modularity_is_close_to_louvain_on_football(data):
    graph = gs.read_graph(data / "football/football.edgelist")
    communities = GEMSEC().communities(graph).to_numpy()
    assert (
        compute_modularity(graph, communities)
        > compute_modularity(graph, run_louvain(graph)) - 0.03
    )


def test_sine_embeds_nodes_without_edges_or_features():
    planted_graph, groups = planted()
    graph = Graph.from_edges(np.column_stack(planted_graph.edges()[:2]), nodes=range(124))
    rows = np.eye(4)[[*groups, 0, 1, 2, 3]]
    rows[:120:3] = 0
    vectors = make_embedder("sine").embed(with_features(graph, rows), 16)
    assert compute_neighbor_purity(vectors[:120], groups) > 0.9
    assert groups[cdist(vectors[120:], vectors[:120]).argmin(axis=1)].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("value", "message"), [(-1, "negative"), (0, "all zero")])
def test_sine_rejects_negative_or_all_zero_features(value, message):
    with pytest.raises(NotApplicableError, match=message):
        make_embedder("sine").embed(with_features(planted()[0], np.full((120, 3), value)), 4)
