"""The search over α, on curves with a known minimum."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from graphscore.scoring.divergence import alpha_search
from graphscore.scoring.divergence.alpha_search import AlphaSearch
from graphscore.scoring.divergence.blocks import Blocks
from graphscore.scoring.divergence.curve import CurvePoint


def create_point(alpha, divergence):
    return CurvePoint(SimpleNamespace(alpha=alpha), 2e-4, divergence)


def test_cubic_step_matches_polynomial():
    cubic = np.polynomial.Polynomial([1, 0.03, 2, -1.5])
    points = [create_point(5 * math.exp(x), cubic(x)) for x in (0, -0.1, 0.12, 0.6)]
    alpha, decrease = alpha_search._find_cubic_minimum(points)
    step = -cubic.deriv()(0) / cubic.deriv(2)(0)
    assert alpha == pytest.approx(5 * math.exp(step))
    assert decrease == pytest.approx(cubic(0) - cubic(step), rel=0.02)


def test_search_continues_between_equal_neighbors_of_an_asymmetric_curve():
    """The parabola through the nearest points has its minimum at 18.31; the curve's is at 17.84."""
    curve = {8: 0.15315, 16: 0.0016239, 18.31: 0.00045506, 20.95: 0.0016236, 32: 0.0055294}
    search = AlphaSearch(None, None, None, 1, 2e-4)
    search.points = [create_point(*item) for item in curve.items()]
    (alpha,) = search._propose_alphas()
    assert 17.5 < alpha < 18.2


def test_point_without_divergence_has_not_converged():
    fit = SimpleNamespace(
        error=0.1, max_table_error=0.09, passes=1, stiff=False, is_sampled=True,
        has_unfitted_node=False,
    )  # fmt: skip
    assert not CurvePoint(fit, precision=0.1).converged


def test_only_the_lowest_minima_of_a_noisy_plateau_are_refined():
    search = AlphaSearch(None, None, None, 1, 2e-4)
    divergences = np.random.default_rng(0).uniform(1, 2, 60)
    search.points = [create_point(1.2**index, value) for index, value in enumerate(divergences)]
    assert 0 < len(search._propose_alphas()) <= 3


def test_balancing_recovers_the_direction_of_weight_between_communities():
    rng = np.random.default_rng(0)
    observed = rng.uniform(0, 1, (6, 6)) + 1000 * np.eye(6)
    factors = rng.uniform(0.5, 2, 6)
    blocks = Blocks(observed, directed=True, split=False, unit=1)
    balanced = blocks.balance_margins(observed * factors[:, None] / factors)
    np.testing.assert_allclose(balanced, observed, rtol=0.01)
