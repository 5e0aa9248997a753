import numpy as np
import pytest
from scipy import sparse

from graphscore.linalg.propagation import propagate_spectrally
from graphscore.linalg.sparse_products import SparseOperator, pad_columns
from graphscore.linalg.svd import (
    compute_principal_components,
    compute_randomized_svd,
    compute_thin_svd,
)
from tests.samples import planted


def draw_matrix(row_count, singular_values):
    rng, size = np.random.default_rng(0), len(singular_values)
    left, right = (np.linalg.qr(rng.normal(size=(n, size)))[0] for n in (row_count, size))
    return left * singular_values @ right


def assert_equals_factor(actual, matrix, rank, power, tolerance=1e-3):
    """Compare with UΣ^power from LAPACK, up to a rotation."""
    left, values, _ = np.linalg.svd(matrix, full_matrices=False)
    expected, sample = left[:, :rank] * values[:rank] ** power, slice(300)
    actual, expected = actual[sample] @ actual[sample].T, expected[sample] @ expected[sample].T
    assert np.linalg.norm(actual - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_thin_svd_of_several_blocks_matches_lapack(power):
    matrix = draw_matrix(5000, np.geomspace(100, 1, 24))
    blocks = [pad_columns(part) for part in np.hsplit(matrix, [10])]
    assert_equals_factor(compute_thin_svd(blocks, 12, power, 2), matrix, 12, power)


def test_columns_past_the_numerical_rank_are_zero():
    factor = compute_thin_svd([pad_columns(draw_matrix(50, [3, 2, 1, 0, 0]))], 20, 0, 1)
    assert np.linalg.norm(factor, axis=0) == pytest.approx([1, 1, 1] + [0] * 29, abs=1e-5)


@pytest.mark.parametrize("singular_values", [np.geomspace(1e4, 1e-2, 60), [5, 5, 5, 1] + [0] * 9])
def test_randomized_svd_matches_lapack(singular_values):
    matrix = sparse.csr_array(draw_matrix(200, singular_values))
    factor = compute_randomized_svd(
        SparseOperator(matrix), SparseOperator(matrix.T), 200, 10, 0.5, 3, 0, 1
    )
    assert_equals_factor(factor, matrix.toarray(), 10, 0.5)


def test_principal_components_center_and_weight_each_block():
    parts = np.hsplit(draw_matrix(300, np.geomspace(100, 10, 12)) + 1, [5])
    centered = [part - part.mean(axis=0) for part in parts]
    scaled = [part * np.sqrt(300) / np.linalg.norm(part) for part in centered]
    factor = compute_principal_components(list(map(pad_columns, parts)), 6, 1, 1, [1, 2])
    assert_equals_factor(factor, np.hstack([scaled[0], 2 * scaled[1]]), 6, 1)


@pytest.mark.parametrize(("mu", "theta"), [(0.2, 0.5), (0, 4), (2, 0.01), (1, 1)])
def test_propagation_matches_the_matrix_exponential(mu, theta):
    from scipy.linalg import expm

    adjacency = planted(weighted=True)[0].adjacency
    block, identity = pad_columns(draw_matrix(120, np.arange(1, 9))), np.eye(120)
    with_loops = adjacency.toarray() + identity
    degrees = with_loops.sum(axis=1, keepdims=True)
    shifted = (1 - mu) * identity - with_loops / degrees
    expected = with_loops @ (block - expm(-theta * (shifted @ shifted / 2 - identity)) @ block)
    original = block.copy()
    factor = propagate_spectrally(adjacency, block, 8, 1, mu, theta)
    assert_equals_factor(factor, expected / degrees.mean(), 8, 0.5, tolerance=0.02)
    assert np.array_equal(block, original)
