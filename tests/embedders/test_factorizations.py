from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import graphscore as gs
from experiments.benchmarks.factorization_peers import compute_scipy_prone
from graphscore.embedders import netmf
from graphscore.embedders.core.contract import add_test_attributes
from graphscore.embedders.core.registry import make_embedder
from graphscore.embedders.factorization import base
from graphscore.errors import NotApplicableError, ParameterError
from graphscore.graphs.graph import Graph
from graphscore.linalg import dense, sparse_products
from graphscore.studies.candidates import create_candidate
from tests.samples import planted
from tests.study_helpers import create_study

NESTED_METHODS = ["prone", "netmf", "spectral", "sgc"]
STRUCTURAL_METHODS = ["prone", "netmf", "spectral", "fastrp"]


def normalize(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def assert_same_cosines(actual, expected, tolerance=2e-3):
    actual, expected = normalize(actual), normalize(expected)
    np.testing.assert_allclose(actual @ actual.T, expected @ expected.T, atol=tolerance)


def compute_centroid_accuracy(vectors, communities):
    """Return the share of the odd nodes that are nearest to their community's even nodes."""
    train, test = vectors[: len(communities) : 2], vectors[1 : len(communities) : 2]
    centroids = [train[communities[::2] == c].mean(axis=0) for c in np.unique(communities)]
    distances = np.linalg.norm(test[:, None] - np.array(centroids), axis=2)
    return np.mean(distances.argmin(axis=1) == communities[1::2])


@pytest.fixture
def without_sharing(monkeypatch):
    monkeypatch.setattr(base, "MAX_SHARED_NODES", 0)


def test_prone_matches_the_scipy_version():
    graph, _ = planted(size=20, inside=0.5, weighted=True)
    graph = replace(graph, adjacency=graph.adjacency / graph.adjacency.data.mean())
    assert_same_cosines(make_embedder("prone").embed(graph, 128), compute_scipy_prone(graph), 0.02)


@pytest.mark.parametrize("blocks_per_merge", [1, 4])
def test_netmf_with_one_node_per_group_matches_the_dense_formula(blocks_per_merge, monkeypatch):
    monkeypatch.setattr(netmf, "_BLOCKS_PER_MERGE", blocks_per_merge)
    graph, _ = planted(size=40, weighted=True)
    degrees = graph.adjacency.sum(axis=1)
    transition = graph.adjacency.toarray() / degrees[:, None]
    visits = sum((4 - t) / 6 * np.linalg.matrix_power(transition, t) for t in (1, 2, 3))
    left, values, _ = np.linalg.svd(np.log1p(visits * degrees.sum() / degrees / 2))
    factor = normalize(left[:, :128] * values[:128] ** 0.75)
    vectors = make_embedder("netmf", window=3, negatives=2, smoothing=0.5).embed(graph, 128)
    assert_same_cosines(vectors, factor + 0.5 * transition @ factor)
    assert vectors.var(axis=0).sum() == pytest.approx(1, 1e-3)


def test_netmf_groups_follow_the_communities():
    graph, communities = planted(groups=8, size=50, between=0.005)
    groups = netmf._assign_groups(graph.adjacency, graph.adjacency.sum(axis=1), 40, 0)
    assert len(np.unique(groups)) == 40
    assert sum(np.bincount(communities[groups == g]).max() for g in range(40)) > 0.9 * len(groups)


def test_spectral_matches_the_dense_eigenvectors():
    graph, _ = planted(size=80, weighted=True)
    scales = (graph.adjacency.sum(axis=1) + graph.adjacency.data.mean()) ** -0.5
    eigenvectors = np.linalg.eigh(graph.adjacency.toarray() * np.outer(scales, scales))[1]
    vectors = make_embedder("spectral", regularization=1, sharpness=0).embed(graph, 10)
    assert_same_cosines(vectors, eigenvectors[:, -11:-1])


def test_fastrp_matches_the_dense_formula():
    graph, _ = planted(weighted=True)
    adjacency = graph.adjacency.toarray()
    degrees = adjacency.sum(axis=1, keepdims=True)
    noise = dense.draw_random_block(120, 20, 0, 1)[:, :20]
    first = adjacency / degrees @ (np.sign(noise) * (abs(noise) < 1 / 6) / degrees)
    total = normalize(first) + 3 * normalize(adjacency / degrees @ first)
    vectors = make_embedder("fastrp", power_weights=[1, 3], degree_exponent=-1).embed(graph, 20)
    np.testing.assert_allclose(vectors, (total - total.mean(axis=0)) / total.std(axis=0), atol=1e-4)


@pytest.mark.parametrize("concatenate", [False, True])
def test_sgc_matches_the_dense_formula(concatenate):
    graph, _ = planted()
    standardized = np.random.default_rng(0).normal(size=(120, 6))
    standardized = (standardized - standardized.mean(axis=0)) / standardized.std(axis=0)
    graph = gs.with_attributes(graph, features=(standardized + 100) * np.geomspace(1e-3, 1e6, 6))
    with_loops = graph.adjacency.toarray() + np.eye(120)
    step = with_loops / np.sqrt(np.outer(*[with_loops.sum(axis=1)] * 2))
    powers = [standardized, step @ standardized, step @ step @ standardized]
    expected = np.hstack(powers) if concatenate else powers[-1]
    vectors = make_embedder("sgc", concatenate=concatenate).embed(graph, 32)
    assert_same_cosines(vectors, expected - expected.mean(axis=0))


def test_sgc_keeps_the_magnitude_of_a_single_feature():
    graph = gs.with_attributes(planted()[0], features=np.arange(120.0)[:, None])
    assert (np.diff(make_embedder("sgc", steps=0).embed(graph, 2)[:, 0]) > 0).all()


def test_sgc_reduces_wide_sparse_features_despite_a_column_with_large_values():
    graph, communities = planted(inside=0.02, between=0.02)
    rng = np.random.default_rng(0)
    words = rng.random((120, 600)) < np.where(
        communities[:, None] == np.arange(600) % 4, 0.1, 0.005
    )
    features = sparse.csr_array(np.column_stack([words, 1e6 * rng.lognormal(size=120)]))
    embedder = make_embedder("sgc", steps=0)
    vectors = embedder.embed(gs.with_attributes(graph, features=features), 4)
    assert compute_centroid_accuracy(vectors, communities) > 0.9
    with pytest.raises(NotApplicableError, match="requires node features"):
        embedder.embed(graph, 4)


@pytest.mark.parametrize("name", [*NESTED_METHODS, "fastrp", "hope", "hope tolerance=null"])
def test_result_is_independent_of_threads(name, monkeypatch):
    monkeypatch.setattr(dense, "_BLOCK_ROWS", 64)
    monkeypatch.setattr(sparse_products, "_MIN_THREADED_ENTRIES", 0)
    graph, embedder = add_test_attributes(planted(size=80, weighted=True)[0]), make_embedder(name)
    assert np.array_equal(embedder.embed(graph, 128, threads=3), embedder.embed(graph, 128))


@pytest.mark.parametrize("name", STRUCTURAL_METHODS)
def test_small_components_do_not_displace_the_large_one(name):
    graph, communities = planted(size=100, inside=0.15, between=0.01)
    pairs = np.arange(400, 1000).reshape(-1, 2)
    edges = np.vstack([np.column_stack(graph.edges()[:2]), pairs])
    vectors = make_embedder(name).embed(Graph.from_edges(edges, nodes=range(1010)), 32)
    assert compute_centroid_accuracy(vectors, communities) > 0.9
    assert vectors[:1000].any(axis=1).all()
    assert len(np.unique(vectors[1000:], axis=0)) == 1


@pytest.mark.parametrize("name", STRUCTURAL_METHODS)
@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_communities_are_found_from_weights_of_any_unit(name, unit):
    edges, communities = np.column_stack(planted(between=0.3)[0].edges()[:2]), np.arange(120) // 30
    weights = np.where(communities[edges[:, 0]] == communities[edges[:, 1]], unit, 1e-9 * unit)
    vectors = make_embedder(name).embed(Graph.from_edges(edges, weights), 32)
    assert compute_centroid_accuracy(vectors, communities) > 0.9


@pytest.mark.parametrize("name", NESTED_METHODS)
def test_small_dimension_is_a_prefix_of_the_default(name):
    graph, embedder = add_test_attributes(planted()[0]), make_embedder(name)
    vectors = embedder.embed(graph, 8)
    np.testing.assert_allclose(
        normalize(vectors), normalize(embedder.embed(graph, 128)[:, :8]), atol=1e-6
    )
    assert np.array_equal(create_candidate(embedder, 8).refit(graph, 0), vectors)


@pytest.mark.parametrize(("is_large", "expected_ranks"), [(False, [128]), (True, [8, 32, 128])])
def test_study_factorizes_once_unless_the_graph_is_large(
    is_large, expected_ranks, monkeypatch, edges_path, tmp_path
):
    graph = gs.read_graph(edges_path)
    monkeypatch.setattr(base, "MAX_SHARED_NODES", graph.n_nodes - is_large)
    factorize, ranks = netmf.NetMF.factorize, []

    def record_rank(embedder, subject, rank, *arguments):
        ranks.extend([rank] * (subject.fingerprint == graph.fingerprint))
        return factorize(embedder, subject, rank, *arguments)

    monkeypatch.setattr(netmf.NetMF, "factorize", record_rank)
    results = gs.run_study(create_study(edges_path, ["netmf"], [8, 32, 128]), tmp_path / "store")
    assert sorted(ranks) == expected_ranks
    cell = results.sel(dimension=8)
    expected = gs.embed(graph, "netmf", 8, cell.seed.item())
    assert cell.divergence.item() == gs.score(graph, expected).divergence


@pytest.mark.parametrize("name", STRUCTURAL_METHODS[:3])
def test_direct_factorization_finds_communities(name, without_sharing):
    graph, communities = planted(size=100, inside=0.15, between=0.01)
    assert compute_centroid_accuracy(make_embedder(name).embed(graph, 8), communities) > 0.9
    assert make_embedder(name).embed(graph, 1).any()


def test_fastrp_rejects_weights_that_are_all_zero():
    with pytest.raises(ParameterError, match="power_weights must include a positive value"):
        make_embedder("fastrp", power_weights=[0, 0])
