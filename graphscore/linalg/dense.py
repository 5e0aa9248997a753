"""Operations on tall float32 matrices, threaded over row blocks of a fixed size.

The caller limits BLAS to one thread. The results then do not depend on the number of threads.
"""

from collections.abc import Callable, Sequence

import numpy as np

from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.kernels.simd import WIDTH
from graphscore.kernels.threads import map_blocks

_BLOCK_ROWS = 2048


def map_row_blocks[Result](
    function: Callable[[slice], Result], row_count: int, threads: int
) -> list[Result]:
    """Call `function` on each block of rows, and return the results in order."""
    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, row_count, _BLOCK_ROWS)]
    return map_blocks(function, blocks, min(threads, len(blocks)))


def draw_random_block(row_count: int, width: int, seed: int, threads: int) -> np.ndarray:
    """Return a padded block of independent values that are uniform in [−½, ½)."""
    block = allocate_padded_zeros(row_count, width)

    def fill(rows: slice) -> None:
        np.random.default_rng([seed, rows.start]).random(dtype=np.float32, out=block[rows])
        block[rows] -= 0.5

    map_row_blocks(fill, row_count, threads)
    return block


def compute_gram(blocks: Sequence[np.ndarray], threads: int) -> np.ndarray:
    """Return XᵀX in float64, where X is `blocks` side by side."""
    row_count = len(blocks[0])

    def accumulate(group: int) -> np.ndarray:
        total = np.zeros((sum(block.shape[1] for block in blocks),) * 2)
        for start in starts[group::group_count]:
            rows = _join_rows(blocks, slice(start, start + _BLOCK_ROWS))
            total += rows.T @ rows
        return total

    # A fixed number of partial sums bounds their memory.
    starts = range(0, row_count, _BLOCK_ROWS)
    group_count = min(len(starts), 16)
    return np.sum(map_blocks(accumulate, range(group_count), min(threads, group_count)), axis=0)


def transform_rows(
    blocks: Sequence[np.ndarray], matrix: np.ndarray, threads: int, out: np.ndarray | None = None
) -> np.ndarray:
    """Return X @ matrix as a padded block, where X is `blocks` side by side. `out` may be one."""
    if out is None:
        out = allocate_padded_zeros(len(blocks[0]), matrix.shape[1])
    padded = np.zeros((len(matrix), out.shape[1]), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    map_row_blocks(
        lambda rows: np.matmul(_join_rows(blocks, rows), padded, out=out[rows]), len(out), threads
    )
    return out


def normalize_rows(vectors: np.ndarray, threads: int = 1) -> np.ndarray:
    """Scale each nonzero row to norm 1 in place, and return `vectors`."""

    def normalize(rows: slice) -> None:
        vectors[rows] *= compute_inverse_norms(vectors[rows])

    map_row_blocks(normalize, len(vectors), threads)
    return vectors


def compute_inverse_norms(vectors: np.ndarray) -> np.ndarray:
    """Return a column of 1 / (the norm of each row), with 0 for a zero row."""
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 1e-18)


def compute_column_means(vectors: np.ndarray, threads: int) -> np.ndarray:
    """Return the mean of each column, in float64."""
    sums = map_row_blocks(lambda rows: vectors[rows].sum(axis=0), len(vectors), threads)
    return np.sum(sums, axis=0, dtype=np.float64) / len(vectors)


def reuse_block(block: np.ndarray, width: int) -> np.ndarray:
    """Return a padded block of `width` columns, with arbitrary values, in the memory of `block`.

    Touching new memory costs about as much as a sparse product, so algorithms reuse their blocks.
    """
    padded_width = -(-width // WIDTH) * WIDTH
    return block.reshape(-1)[: len(block) * padded_width].reshape(len(block), padded_width)


def _join_rows(blocks: Sequence[np.ndarray], rows: slice) -> np.ndarray:
    return blocks[0][rows] if len(blocks) == 1 else np.hstack([block[rows] for block in blocks])
