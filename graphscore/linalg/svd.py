"""Truncated singular value decompositions in float32, computed from Gram matrices.

They return UΣᵖ as a padded block, whose columns past the numerical rank are zero. The caller
limits BLAS to one thread.
"""

from collections.abc import Callable, Sequence

import numpy as np

from graphscore.linalg.dense import compute_gram, draw_random_block, transform_rows

type BufferedOperator = Callable[[np.ndarray, np.ndarray | None], np.ndarray]
"""Maps a padded block to another, which it may write into its second argument."""

# Below this fraction of the largest, an eigenvalue of a float32 Gram matrix is rounding error.
_MIN_RELATIVE_EIGENVALUE = 2e-7


def decompose_gram(gram: np.ndarray, rank: int, power: float) -> np.ndarray:
    """Return the `rank` columns W for which XW = UΣ^power, given the Gram matrix of X.

    The largest entry of each right singular vector is positive.
    """
    values, vectors = np.linalg.eigh(gram)
    values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
    count = int(np.sum(values > _MIN_RELATIVE_EIGENVALUE * max(values[0], 1e-30)))
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    weights = np.zeros((len(gram), rank))
    weights[:, :count] = (vectors * signs)[:, :count] * values[:count] ** ((power - 1) / 2)
    return weights


def compute_thin_svd(
    blocks: Sequence[np.ndarray],
    rank: int,
    power: float,
    threads: int,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Return UΣ^power for the `rank` largest singular values of `blocks` side by side."""
    weights = decompose_gram(compute_gram(blocks, threads), rank, power)
    return transform_rows(blocks, weights, threads, out)


def orthonormalize(block: np.ndarray, threads: int) -> np.ndarray:
    """Replace `block` in place with an orthonormal basis of its span, and return it."""
    gram = compute_gram([block], threads)
    # Equilibration makes the result independent of the column norms, which vary widely after the
    # first iteration. The shift keeps the factorization defined if the columns are dependent.
    scales = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-12 * gram.diagonal().max() + 1e-60))
    gram = gram * scales * scales[:, None]
    try:
        lower = np.linalg.cholesky(gram + 1e-6 * np.eye(len(gram)))
        weights = np.linalg.inv(lower).T
    except np.linalg.LinAlgError:
        weights = decompose_gram(gram, len(gram), 0)
    return transform_rows([block], scales[:, None] * weights, threads, out=block)


def sample_range(
    multiply: BufferedOperator,
    multiply_transposed: BufferedOperator,
    row_count: int,
    rank: int,
    iterations: int,
    seed: int,
    threads: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return MQ and Q, where the orthonormal Q nearly spans M's leading right singular vectors.

    Subspace iteration (Halko, Martinsson and Tropp, 2011) applies Mᵀ and then `iterations` times
    MᵀM to a random block of slightly over `rank` columns, with two blocks in memory.
    """
    left = draw_random_block(row_count, rank + max(rank // 10, 4), seed, threads)
    right = multiply_transposed(left, None)
    for _ in range(iterations):
        left = multiply(orthonormalize(right, threads), left)
        right = multiply_transposed(left, right)
    return multiply(orthonormalize(right, threads), left), right


def compute_randomized_svd(
    multiply: BufferedOperator,
    multiply_transposed: BufferedOperator,
    row_count: int,
    rank: int,
    power: float,
    iterations: int,
    seed: int,
    threads: int,
) -> np.ndarray:
    """Return UΣ^power for the `rank` largest singular values of an operator M."""
    operators = multiply, multiply_transposed
    sample = sample_range(*operators, row_count, rank, iterations, seed, threads)[0]
    return compute_thin_svd([sample], rank, power, threads)


def compute_principal_components(
    blocks: Sequence[np.ndarray],
    rank: int,
    power: float,
    threads: int,
    weights: Sequence[float] | None = None,
) -> np.ndarray:
    """Return UΣ^power of the centered `blocks` side by side, which are not modified or copied.

    Each block is first scaled to a root-mean-square norm of its weight, by default 1.
    """
    means = np.concatenate([block.mean(axis=0, dtype=np.float64) for block in blocks])
    covariance = compute_gram(blocks, threads) / len(blocks[0]) - np.outer(means, means)
    widths = [block.shape[1] for block in blocks]
    variances = np.add.reduceat(covariance.diagonal(), np.cumsum([0, *widths[:-1]]))
    # A block whose rows are equal up to rounding has no components.
    scales = np.where(variances > 1e-6, np.maximum(variances, 1e-6) ** -0.5, 0)
    scales = np.repeat(scales * (1 if weights is None else np.asarray(weights)), widths)
    rotation = scales[:, None] * decompose_gram(covariance * np.outer(scales, scales), rank, power)
    components = transform_rows(blocks, rotation, threads)
    components[:, :rank] -= (means @ rotation).astype(np.float32)
    return components
