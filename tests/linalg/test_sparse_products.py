import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.polynomial import Polynomial
from scipy import sparse

from graphscore.linalg import sparse_products
from graphscore.linalg.sparse_products import SparseOperator, pad_columns


def draw_problem(seed, row_count, column_count, width):
    rng = np.random.default_rng(seed)
    matrix = sparse.random_array((row_count, column_count), density=rng.random() / 2, rng=rng)
    return matrix, pad_columns(rng.normal(size=(column_count, width)))


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 40), st.integers(1, 150))
def test_product_matches_scipy(seed, row_count, column_count, width):
    matrix, block = draw_problem(seed, row_count, column_count, width)
    np.testing.assert_allclose(SparseOperator(matrix)(block), matrix @ block, atol=1e-5)


def test_fused_terms_match_scipy():
    matrix, block = draw_problem(0, 30, 30, 80)
    addend = draw_problem(1, 30, 30, 80)[1]
    expected = 3 * (matrix @ block - 0.5 * block) - 2 * addend
    SparseOperator(matrix)(block, addend, addend, factor=-2, scale=3, shift=-0.5)
    np.testing.assert_allclose(addend, expected, atol=1e-4)


def test_threads_and_prefetching_do_not_change_the_result(monkeypatch):
    matrix, block = draw_problem(0, 200, 150, 80)
    expected = SparseOperator(matrix)(block)
    monkeypatch.setattr(sparse_products, "_MAX_CACHED_SIZE", 0)
    monkeypatch.setattr(sparse_products, "_MIN_THREADED_ENTRIES", 0)
    assert np.array_equal(SparseOperator(matrix, threads=3)(block), expected)


@pytest.mark.parametrize("coefficients", [[1, 2], [1, 0, -3], [2, 1, 1], [0, 1, -2, 3, 1, -0.01]])
def test_polynomial_matches_matrix_powers(coefficients):
    matrix, block = draw_problem(0, 20, 20, 16)
    matrix = matrix / matrix.sum(axis=1).max()
    powers = (np.linalg.matrix_power(matrix.toarray(), k) for k in range(len(coefficients)))
    expected = sum(c * power for c, power in zip(coefficients, powers, strict=True)) @ block
    result = SparseOperator(matrix).apply_polynomial(Polynomial(coefficients), block, block.copy())
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_block_of_wrong_shape_is_rejected():
    multiply = SparseOperator(sparse.eye_array(4))
    for shape in (4, 5), (3, 16):
        with pytest.raises(ValueError, match="cannot multiply"):
            multiply(np.zeros(shape, np.float32))
