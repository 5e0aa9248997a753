import numpy as np
import pytest

import graphscore as gs
from graphscore.scoring.divergence import quantization, scored_embedding, scorer
from graphscore.scoring.divergence.scorer import Scorer
from tests.samples import planted
from tests.scoring.dense import create_community_vectors


@pytest.fixture(scope="module")
def large_case():
    graph, communities = gs.abcd(n=5000, beta=1.5, seed=0)
    return graph, communities.to_numpy()


@pytest.mark.parametrize(("dimension", "noise"), [(16, 0.4), (2, 0.5), (16, 2)])
def test_interval_contains_exact_score(large_case, dimension, noise):
    vectors = create_community_vectors(large_case[1], dimension, noise)
    exact = Scorer(*large_case, method="exact").score(vectors)
    sampled = Scorer(*large_case, method="sampled").score(vectors)
    assert (exact.error, exact.method, sampled.method) == (0, "exact", "sampled")
    assert 0 < sampled.error <= max(0.05 * sampled.divergence, 1e-4)
    assert abs(sampled.divergence - exact.divergence) <= sampled.error
    assert sampled.local == pytest.approx(exact.local, abs=0.01)


def test_quantization_is_negligible(large_case, monkeypatch):
    """The tolerance needs all pairs, so only the rounding of the points separates the scores."""
    vectors = create_community_vectors(large_case[1], 15, 0.4)
    exact = Scorer(*large_case, method="exact").score(vectors)
    monkeypatch.delattr(scorer, "take_rows")  # only float32 points need it
    quantized = Scorer(*large_case, method="sampled", tolerance=1e-4).score(vectors)
    assert quantized.error == 0
    assert quantized.divergence == pytest.approx(exact.divergence, rel=1e-3)
    assert quantized.local == pytest.approx(exact.local, abs=1e-3)


@pytest.mark.parametrize("cause", ["outlier", "alpha"])
def test_float_points_replace_coarse_ones(large_case, monkeypatch, cause):
    vectors = create_community_vectors(large_case[1], 16, 0.4)
    if cause == "outlier":
        vectors[0] *= 1e5
    else:
        monkeypatch.setattr(quantization, "_MAX_ALPHA", 1)
    result = Scorer(*large_case, method="sampled").score(vectors)
    monkeypatch.setattr(scorer, "find_quantization_scale", lambda *arguments: None)
    assert result.summary() == Scorer(*large_case, method="sampled").score(vectors).summary()


def test_plateau_is_scored_at_its_first_alpha():
    """Communities coincide in pairs and have almost no other edges, so α has little effect."""
    graph, communities = planted(8, 330, 0.03, 0.00001)
    vectors = np.eye(4)[communities // 2]
    exact, sampled = (
        Scorer(graph, communities, method=method).score(vectors) for method in ("exact", "sampled")
    )
    assert abs(sampled.divergence - exact.divergence) <= sampled.error < 0.05 * exact.divergence
    plateau = sampled.curve[sampled.curve < 1.015 * sampled.curve.min()]
    assert sampled.alpha == plateau.index[0] <= plateau.index[-1] / 4


@pytest.mark.parametrize("seed", [1, 2])
def test_pilot_bias_is_not_taken_for_a_plateau(seed):
    graph, communities = gs.abcd(n=9000, beta=1.5, xi=0.3, seed=1)
    vectors = gs.embed(graph, "hope", 3).values
    exact, sampled = (
        Scorer(graph, communities.to_numpy(), method=method, seed=seed).score(vectors)
        for method in ("exact", "sampled")
    )
    assert sampled.divergence == pytest.approx(exact.divergence, rel=0.01)


def test_directed_and_weighted():
    graph, communities = planted(8, 330, 0.02, 0.001, directed=True, weighted=True)
    vectors = create_community_vectors(communities)
    exact, sampled = (
        Scorer(graph, communities, method=method).score(vectors) for method in ("exact", "sampled")
    )
    assert 0 < abs(sampled.divergence - exact.divergence) <= sampled.error


def test_result_depends_on_seed_but_not_threads(large_case):
    vectors = create_community_vectors(large_case[1])
    first, repeated, reseeded = (
        Scorer(*large_case, method="sampled", seed=seed).score(vectors, threads).divergence
        for seed, threads in [(0, 1), (0, 2), (1, 1)]
    )
    assert first == repeated != reseeded


def test_lower_tolerance_reduces_error(large_case, monkeypatch):
    monkeypatch.setattr(scored_embedding, "INITIAL_SAMPLE_SIZE", 128)
    vectors = create_community_vectors(large_case[1], 16, 0.4)
    loose, tight, exact = (
        Scorer(*large_case, method="sampled", tolerance=tolerance).score(vectors)
        for tolerance in (0.9, 0.03, 1e-4)
    )
    assert loose.error > tight.error > exact.error == 0


def test_unmet_tolerance_logs_warning(large_case, monkeypatch, caplog):
    monkeypatch.setattr(scored_embedding, "_MAX_SAMPLE_SIZE", 1024)
    result = Scorer(*large_case, method="sampled", tolerance=1e-3).score(
        create_community_vectors(large_case[1], 16)
    )
    assert result.error > 1e-3 * result.divergence
    assert "above the tolerance" in caplog.text


def test_noise_scores_about_the_baseline(large_case):
    result = Scorer(*large_case, method="sampled").score(
        np.random.default_rng(0).normal(size=(5000, 8))
    )
    assert 0.97 * result.baseline < result.divergence <= result.baseline


def test_small_graph_falls_back_to_exact():
    graph, communities = planted()
    exact, sampled = (
        Scorer(graph, communities, method=method).score(create_community_vectors(communities))
        for method in ("exact", "sampled")
    )
    assert sampled.summary() == exact.summary()
