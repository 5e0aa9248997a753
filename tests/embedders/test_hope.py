import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphscore.embedders.hope import HOPE
from graphscore.errors import FitError, ParameterError
from graphscore.graphs.graph import Graph
from graphscore.linalg import eigensolver
from tests.samples import planted

SIMILARITIES = ["common_neighbours", "katz", "adamic_adar"]


def compute_dense_proximity(graph, similarity, decay=None):
    matrix = graph.adjacency.toarray()
    if similarity == "katz":
        step = matrix * (decay or 0.5 / np.linalg.norm(matrix, 2))
        return np.linalg.solve(np.eye(len(matrix)) - step, step)
    if similarity == "adamic_adar":
        degrees = matrix.sum(axis=0) + matrix.sum(axis=1)
        return matrix / np.where(degrees > 0, degrees, 1) @ matrix
    return matrix @ matrix


def assert_best_approximation(graph, rank, similarity, **parameters):
    vectors = HOPE(similarity=similarity, direction="forward", **parameters).embed(graph, 2 * rank)
    vectors = vectors.astype(float)
    proximity = compute_dense_proximity(graph, similarity, **parameters)
    values = np.append(np.linalg.svd(proximity, compute_uv=False), np.zeros(rank))
    for half in np.hsplit(vectors, 2):
        assert (half**2).sum(axis=0) == pytest.approx(values[:rank], 1e-4, 2e-6 * values[0])
    error = np.linalg.norm(proximity - vectors[:, :rank] @ vectors[:, rank:].T)
    assert error <= np.linalg.norm(values[rank:]) + 1e-4 * values[0]


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("directed", [False, True])
def test_matches_truncated_svd(similarity, directed):
    assert_best_approximation(planted(directed=directed, weighted=True)[0], 8, similarity)


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_float32_filter_matches_truncated_svd(similarity, monkeypatch):
    graph, dtypes = planted(directed=True, weighted=True)[0], set()
    step = eigensolver._apply_chebyshev_step
    monkeypatch.setattr(
        eigensolver, "_apply_chebyshev_step", lambda *a: (dtypes.add(a[0].dtype), step(*a))
    )
    assert_best_approximation(graph, 8, similarity)
    assert np.dtype(np.float32) in dtypes


@given(st.integers(0, 10**6), st.sampled_from(SIMILARITIES), st.booleans(), st.integers(1, 30))
def test_sparse_graphs_with_uneven_weights(seed, similarity, directed, rank):
    rng = np.random.default_rng(seed)
    size = rng.integers(3, 90)
    edges = np.vstack([[0, 1], rng.integers(size, size=(rng.integers(2 * size), 2))])
    weights = 10 ** rng.uniform(0, rng.choice([0, 2, 6]), len(edges))
    graph = Graph.from_edges(edges, weights, directed, nodes=range(size))
    assert_best_approximation(graph, rank, similarity)


@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_repeated_singular_values_are_all_found(similarity):
    stars = [(6 * star, 6 * star + leaf) for star in range(30) for leaf in range(1, 6)]
    assert_best_approximation(Graph.from_edges(stars), 10, similarity)


def test_result_is_independent_of_seed():
    graph, _ = planted(weighted=True)
    first, second = (HOPE(tolerance=1e-8).embed(graph, 12, seed) for seed in (0, 1))
    assert first == pytest.approx(second, abs=1e-4)


def test_large_star_does_not_materialize_proximity_matrix():
    star = Graph.from_endpoints(np.zeros(100_000, int), np.arange(1, 100_001))
    squares = (HOPE().embed(star, 8).astype(float) ** 2).sum(axis=0)
    assert squares == pytest.approx([1e5, 1e5, 0, 0] * 2)


def test_decay_is_applied_or_rejected():
    graph, _ = planted(weighted=True)
    assert_best_approximation(graph, 4, "katz", decay=0.03)
    with pytest.raises(FitError, match="decay is too large"):
        HOPE(similarity="katz", decay=0.1).embed(graph, 8)
    with pytest.raises(ParameterError, match="only to similarity='katz'"):
        HOPE(decay=0.01)


@pytest.mark.parametrize("similarity", SIMILARITIES)
@pytest.mark.parametrize("directed", [False, True])
def test_randomized_svd_is_nearly_the_best_approximation(similarity, directed):
    graph, _ = planted(directed=directed, weighted=True)
    vectors = HOPE(similarity=similarity, direction="forward", tolerance=None).embed(graph, 16)
    proximity = compute_dense_proximity(graph, similarity)
    minimum_error = np.linalg.norm(np.linalg.svd(proximity, compute_uv=False)[8:])
    assert np.linalg.norm(proximity - vectors[:, :8] @ vectors[:, 8:].T) < 1.01 * minimum_error


def test_acyclic_graph_is_embedded_without_directions_by_default():
    edges = np.column_stack(planted()[0].edges()[:2])
    graph = Graph.from_edges(edges, directed=True)
    assert np.array_equal(HOPE().embed(graph, 8), HOPE().embed(graph.undirected(), 8))
    assert not np.allclose(HOPE().embed(graph, 8), HOPE(direction="forward").embed(graph, 8))
