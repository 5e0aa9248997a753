import numpy as np
import pytest

from graphscore.embedders.optimization.gradient_descent import AdamWeights, GradientDescent


def test_blocks_cover_all_samples_with_decaying_learning_rate():
    calls = []
    GradientDescent(0.1, "linear", 0).run_blocks(lambda *call: calls.append(call), 10, 4)
    counts, rates, states = zip(*calls, strict=True)
    assert counts == (4, 4, 2)
    assert rates == pytest.approx([0.1, 0.06, 0.02])
    assert len(np.unique(states)) == 3


def test_adam_matches_its_formula_and_updates_only_selected_rows():
    rng = np.random.default_rng(0)
    weights = AdamWeights(3, 5, 1.0, rng)
    values = weights.values[:, :5].astype(float)
    mean = square = np.zeros((2, 5))
    for step in range(1, 6):
        weights.gradient[:2, :5] = gradient = rng.normal(size=(2, 5))
        weights.step(0.01, np.array([1, 0]), l1=0.3, l2=0.2)
        gradient += 0.3 * np.sign(values[:2]) + 0.4 * values[:2]
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        values[:2] -= 0.01 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.999**step))
    assert weights.values[:, :5] == pytest.approx(values, abs=1e-5)
    assert not weights.values[:, 5:].any() and not weights.gradient.any()
