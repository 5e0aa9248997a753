"""Fits at very large α, which spectral embeddings and outliers require."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphscore as gs
from graphscore.scoring.divergence import preconditioner
from graphscore.scoring.divergence.alpha_search import MAX_ALPHA
from graphscore.scoring.divergence.scorer import Scorer
from tests.scoring import dense


def create_graph(variant, n, seed):
    base_graph, communities = gs.abcd(n=n, beta=1.5, seed=seed)
    pairs, rng = np.column_stack(base_graph.edges()[:2]), np.random.default_rng(seed)
    weights = rng.lognormal(0, 2, len(pairs)) if "weighted" in variant else None
    if "hubs" in variant:
        hub_edges = [(hub, leaf) for hub in range(3) for leaf in range(3 + hub, n, 2)]
        pairs = np.vstack([pairs, hub_edges])
    directed = "directed" in variant
    return gs.Graph.from_edges(
        rng.permuted(pairs, axis=1), weights, directed
    ), communities.to_numpy()


def create_vectors(graph, communities, kind):
    if kind == "cauchy":
        noise = np.random.default_rng(0).standard_cauchy((graph.n_nodes, 3))
        return noise + 3 * communities[:, None]
    return gs.embed(graph, "hope", kind).values


@given(n=st.integers(2, 60), seed=st.integers(0, 999))
def test_preconditioned_step_solves_surrogate(n, seed):
    rng = np.random.default_rng(seed)
    pairs = np.array([rng.choice(n, 2, replace=False) for _ in range(n // 2)]).T
    weights, remainders = rng.lognormal(0, 1, n // 2), rng.lognormal(-2, 1, n)

    def compute_degrees(factors):
        scaled_weights = np.tile(weights * factors[pairs].prod(axis=0), 2)
        return np.bincount(pairs.ravel(), scaled_weights, n) + remainders * factors * (
            0.75 + 0.25 * factors
        )

    expected, residual = compute_degrees(np.ones(n)), rng.normal(0, 1, n)
    step = preconditioner.compute_preconditioned_step(
        pairs.T.copy(), weights, expected, residual, 1e-7
    )
    np.testing.assert_allclose(compute_degrees(2**step), expected / 2**residual, rtol=1e-4)


@pytest.mark.parametrize(
    ("variant", "kind"), [("weighted", 16), ("weighted", "cauchy"), ("hubs", 8)]
)
def test_matches_newtons_method_on_every_pair(variant, kind):
    graph, communities = create_graph(variant, 150, 1)
    vectors = create_vectors(graph, communities, kind)
    result = Scorer(graph, communities).score(vectors)
    for alpha in {max(result.alpha, 1), result.curve.index[-1]}:
        expected = dense.compute_divergence(
            graph, communities, vectors, alpha, fit=dense.fit_by_newton
        )
        assert result.divergence <= expected * 1.002
        assert alpha != result.alpha or result.divergence == pytest.approx(expected, rel=2e-3)


def test_search_reaches_max_alpha_with_weighted_outliers():
    graph, communities = create_graph("weighted", 500, 4)
    vectors = create_vectors(graph, communities, 64)
    result = Scorer(graph, communities).score(vectors)
    assert result.alpha == MAX_ALPHA
    expected = dense.compute_divergence(
        graph, communities, vectors, MAX_ALPHA, fit=dense.fit_by_newton
    )
    assert result.divergence == pytest.approx(expected, rel=5e-3)


@pytest.mark.parametrize("variant", ["hubs", "weighted", "directed", "directed weighted"])
@pytest.mark.parametrize("kind", [2, 32, "cauchy"])
def test_every_bracket_alpha_converges(variant, kind, caplog):
    graph, communities = create_graph(variant, 800, 21)
    Scorer(graph, communities).score(create_vectors(graph, communities, kind))
    assert "could not be fitted" not in caplog.text
