"""The pair kernels against dense NumPy references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

from graphscore import limits
from graphscore.errors import LimitError
from graphscore.scoring.divergence.diameter import compute_diameter
from graphscore.scoring.divergence.nearest_neighbors import find_nearest_pairs
from graphscore.scoring.divergence.pairs import Model, PairSet, ThreadRunner, list_all_partners
from graphscore.scoring.divergence.quantization import find_quantization_scale, quantize_points
from graphscore.scoring.divergence.sampling import PairSampler
from graphscore.scoring.divergence.spatial_order import compute_spatial_order
from graphscore.scoring.points import center_points
from tests.scoring.dense import compute_log_kernel


def create_points(n, dimension, n_communities, seed=0):
    rng = np.random.default_rng(seed)
    points = center_points(rng.normal(size=(n, dimension)), np.arange(n))
    codes = np.unique(np.sort(rng.integers(n_communities, size=n)), return_inverse=True)[1]
    return points, codes.astype(np.int32), rng


def sum_pairs(points, codes, model, partners=None, memory=0):
    pairs = PairSet(
        points, compute_diameter(points, 1), codes, partners or list_all_partners(len(codes))
    )
    runner = ThreadRunner(pairs, 1, memory)
    pairs.run_pass([model._replace(alpha=1.0)], runner)
    return pairs.run_pass([model._replace(alpha=2.0), model], runner)[1]


def compute_dense_weights(points, model):
    weights = np.exp(model.alpha * compute_log_kernel(points))
    np.fill_diagonal(weights, 0)
    return weights * np.outer(2 ** model.log_t[0], 2 ** model.log_t[-1])


@given(
    n=st.integers(3, 300),
    dimension=st.integers(1, 40),
    n_communities=st.integers(1, 60),
    sides=st.integers(1, 2),
    alpha=st.floats(1, 12),
    memory=st.sampled_from([0, 1e9]),
)
@pytest.mark.parametrize("is_quantized", [False, True])
def test_sums_match_dense(is_quantized, n, dimension, n_communities, sides, alpha, memory):
    points, codes, rng = create_points(n, dimension, n_communities)
    if is_quantized:
        points = quantize_points(points, np.arange(n), find_quantization_scale(points, 10))
    model = Model(alpha, rng.normal(0, 2, (sides, n)))
    sums, weights = (
        sum_pairs(points, codes, model, memory=memory),
        compute_dense_weights(points.astype(float), model),
    )
    membership = codes[:, None] == np.arange(codes.max() + 1)
    tolerances = {"rtol": 3e-4, "atol": 1e-6 * weights.max()}
    np.testing.assert_allclose(sums.degrees[0], weights.sum(axis=1), **tolerances)
    np.testing.assert_allclose(sums.degrees[-1], weights.sum(axis=0), **tolerances)
    np.testing.assert_allclose(sums.table, membership.T @ weights @ membership, **tolerances)


@pytest.mark.parametrize("dimension", [1, 2, 33, 4096])
def test_opposite_quantized_points_do_not_overflow(dimension):
    points = np.outer([1, -1, 0], np.ones(dimension)).astype(np.float32)
    scale = find_quantization_scale(points, dimension**0.5)
    diameter = compute_diameter(quantize_points(points, np.arange(3), scale), 1)
    assert diameter / scale == pytest.approx(2 * dimension**0.5, abs=dimension**0.5 / scale)


def test_near_pairs_stay_exact_at_huge_alpha():
    rng = np.random.default_rng(0)
    vectors = np.vstack([rng.normal(0, 1e-6, (99, 3)), [[1, 1, 1]]])
    points, model = center_points(vectors, np.arange(100)), Model(1e6, np.zeros((1, 100)))
    degrees = sum_pairs(points, np.zeros(100, np.int32), model).degrees[0]
    np.testing.assert_allclose(
        degrees[:99], compute_dense_weights(vectors, model).sum(1)[:99], rtol=3e-4
    )


@pytest.mark.parametrize("sides", [1, 2])
def test_lists_pairs_above_threshold(sides):
    points, codes, rng = create_points(200, 2, 5)
    model = Model(60.0, rng.normal(0, 1, (sides, 200)), thresholds=np.full((sides, 200), 0.25))
    sums, weights = sum_pairs(points, codes, model), compute_dense_weights(points, model)
    rows, columns = np.sort(sums.heavy_pairs).T % 200
    np.testing.assert_allclose(sums.heavy_weights, weights[rows, columns], rtol=1e-3)
    expected_pairs = np.argwhere((weights if sides == 2 else np.triu(weights)) > 0.25)
    assert len(expected_pairs) > 10
    assert sorted(map(tuple, expected_pairs)) == sorted(zip(rows, columns, strict=True))


def test_heavy_pairs_beyond_memory_are_refused(monkeypatch):
    points, codes, rng = create_points(2000, 2, 5)
    model = Model(60.0, rng.normal(0, 1, (1, 2000)), thresholds=np.full((1, 2000), 0.25))
    monkeypatch.setattr(limits, "_UNCHECKED_BYTES", 0)
    monkeypatch.setenv("GRAPHSCORE_MEMORY", "1MB")
    with pytest.raises(LimitError, match=r"a step of the fit at α = .* needs about"):
        sum_pairs(points, codes, model)


@given(n=st.integers(2, 500), dimension=st.integers(1, 20), on_sphere=st.booleans())
def test_diameter_matches_pdist(n, dimension, on_sphere):
    points = create_points(n, dimension, 1)[0]
    if on_sphere:
        points /= np.linalg.norm(points, axis=1, keepdims=True) + np.float32(1e-9)
    assert compute_diameter(points, 2) == pytest.approx(pdist(points).max(), rel=1e-6)


def test_full_budget_finds_nearest_inside_and_outside_community():
    points, codes, _ = create_points(333, 5, 4)
    nearest_pairs = find_nearest_pairs(
        points, codes, sparse.csr_array((333, 333), dtype=bool), 6, 400, 2
    )
    distances = squareform(pdist(points))
    for same_community in True, False:
        masked_distances = np.where((codes[:, None] == codes) == same_community, distances, np.inf)
        nearest = np.argsort(masked_distances, axis=1)[:, :6]
        assert np.take_along_axis(nearest_pairs.toarray(), nearest, axis=1).all()
    assert nearest_pairs.nnz == 333 * 12


def test_spatial_order_keeps_communities_contiguous():
    points, codes, _ = create_points(1000, 2, 2)
    order = compute_spatial_order(points, codes, 2)
    assert sorted(order) == list(range(1000))
    assert (codes[order] == codes).all()
    assert points[order[:64]].var(axis=0).sum() < points[:64].var(axis=0).sum() / 2


def create_sampler(node_count, density):
    points, codes, rng = create_points(node_count, 3, 6)
    adjacency = sparse.random_array((node_count,) * 2, density=density, rng=rng, format="csr")
    degrees, max_distance = rng.pareto(2, node_count) + 1, compute_diameter(points, 1)
    sampler = PairSampler(points, max_distance, codes, degrees, adjacency + adjacency.T, 1)
    return sampler, points, codes, rng


def sum_sample(pairs, model):
    return pairs.run_pass([model], ThreadRunner(pairs, 1, 0))[0]


@pytest.mark.parametrize(("half", "model_size"), [(0, 0), (1, 0), (0, 128), (-2, 128)])
def test_sampled_sums_are_unbiased(half, model_size):
    sampler, points, codes, rng = create_sampler(1500, 0.02)
    model = Model(3.0, rng.normal(0, 0.5, (1, 1500)))
    guide = Model(5.0, rng.normal(0, 0.5, (1, 1500))) if model_size else None
    samples = [sampler.draw(160 - model_size, rng, guide, model_size) for _ in range(12)]
    assert np.diff(samples[0].partners.spans).mean() < 500
    tables = [sum_sample(pairs, model._replace(half=half)).table for pairs in samples]
    exact = sum_pairs(points, codes, model).table
    np.testing.assert_allclose(np.mean(tables, axis=0), exact, rtol=0.12)
    assert np.mean(tables) == pytest.approx(exact.mean(), rel=0.02)


@pytest.mark.parametrize(("sides", "is_one_sided"), [(1, False), (1, True), (2, False)])
@pytest.mark.parametrize(("density", "draw_count"), [(1.0, 64), (0.1, 2**16)])
def test_listed_and_drawn_pairs_count_once(sides, is_one_sided, density, draw_count):
    """Every pair is listed, or else every node is a fixed partner."""
    sampler, points, codes, rng = create_sampler(333, density)
    model = Model(3.0, rng.normal(0, 0.5, (sides, 333)))
    sampled = sum_sample(
        sampler.draw(draw_count, rng, model, 64), model._replace(is_one_sided=is_one_sided)
    )
    exact = sum_pairs(points, codes, model)
    np.testing.assert_allclose(sampled.degrees, exact.degrees, rtol=2e-4)
    np.testing.assert_allclose(sampled.table, exact.table, rtol=2e-4)
