import numpy as np
import pytest
from scipy import special, stats

from graphscore.kernels import random, rows, simd
from graphscore.kernels.jit import kernel


@kernel(allocates=False)
def apply_lane_functions(values, out):
    for offset in range(0, len(values), simd.WIDTH):
        x = simd.load(values, offset)
        y = 2 * x - x / 4.0
        y += 1
        simd.store(out, offset, simd.exp2(x))
        simd.store(out, len(values) + offset, simd.sigmoid(x))
        simd.store(out, 2 * len(values) + offset, simd.sqrt(simd.clamp_min(y, 0.0)))


def test_lane_functions_match_numpy():
    values = np.linspace(-60, 60, 1600, dtype=np.float32)
    out = np.empty((3, len(values)), np.float32)
    apply_lane_functions(values, out)
    exact = values.astype(float)
    np.testing.assert_allclose(out[0], np.exp2(exact), rtol=4e-7)
    np.testing.assert_allclose(out[1], special.expit(exact), atol=3e-7)
    np.testing.assert_allclose(out[2], np.sqrt(np.maximum(1.75 * exact + 1, 0)), rtol=1e-5)


@kernel(allocates=False)
def mask_negative_lanes(values):
    return simd.compare_less(simd.load(values, 0), simd.splat(0.0))


def test_compare_less_returns_bit_mask():
    values = np.zeros(simd.WIDTH, np.float32)
    values[[0, 3, 15]], values[5] = -1, np.nan
    assert mask_negative_lanes(values) == 2**0 + 2**3 + 2**15


@kernel(allocates=False)
def apply_row_functions(table):
    rows.prefetch_row(table, 1)
    product = rows.dot(table, 0, table, 1)
    rows.add_scaled(table, 2, 0.5, table, 0)
    return product


@pytest.mark.parametrize("dimension", [1, 16, 37])
def test_row_functions_match_numpy(dimension):
    table = rows.draw_padded_uniform(3, dimension, -1, 1, np.random.default_rng(0))
    original = table.copy()
    assert table.ctypes.data % 64 == 0
    assert apply_row_functions(table) == pytest.approx(original[0] @ original[1], abs=1e-5)
    np.testing.assert_allclose(table[2], original[2] + 0.5 * original[0], atol=1e-6)
    assert not table[:, dimension:].any()


@kernel(allocates=False)
def count_draws(table, start, count, state, counts):
    for _ in range(200_000):
        counts[random.draw_alias(table, start, count, state)] += 1


def test_alias_draws_are_proportional_to_weights_in_range():
    weights = np.array([1, 1, 0, 5, 0.5, 2, 10])
    counts = np.zeros(7, np.int64)
    count_draws(
        random.build_alias_table(weights, np.array([0, 2, 7])),
        2,
        5,
        random.create_random_state(1),
        counts,
    )
    assert not counts[:3].any()
    assert stats.chisquare(counts[3:], weights[3:] / weights[3:].sum() * 200_000).pvalue > 0.001
