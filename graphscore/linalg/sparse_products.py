"""The product of a sparse matrix and a block of column vectors, threaded over rows.

Each row is summed in a fixed order, so the result does not depend on the number of threads.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.polynomial import Polynomial
from scipy import sparse

from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.rows import allocate_padded_zeros, prefetch_row
from graphscore.kernels.simd import WIDTH, Lanes, fma, load, splat, store
from graphscore.kernels.threads import map_blocks

type Operator = Callable[[np.ndarray], np.ndarray]
"""Maps an (n, k) block of column vectors to a new block of the same dtype."""

type _Coefficients = tuple[float, float, float]

_PREFETCH_DISTANCE = 24
_MAX_CACHED_SIZE = 2**21
"""Products with a block of more elements than this are memory-bound."""
_MIN_THREADED_ENTRIES = 50_000
_SPANS_PER_THREAD = 16


class SparseOperator:
    """A sparse matrix that multiplies float32 blocks whose width is a multiple of `WIDTH`."""

    def __init__(self, matrix: sparse.sparray, threads: int = 1) -> None:
        rows = matrix.tocsr()
        self.shape = rows.shape
        self._offsets = rows.indptr.astype(np.int64)
        self._columns = np.require(rows.indices, np.int32, ["C", "W"])
        self._values = np.require(rows.data, np.float32, ["C", "W"])
        self._threads = threads if rows.nnz > _MIN_THREADED_ENTRIES else 1
        work = self._offsets + 2 * np.arange(len(self._offsets))
        span_count = _SPANS_PER_THREAD * self._threads if self._threads > 1 else 1
        bounds = np.searchsorted(work, np.arange(span_count) * work[-1] // span_count)
        self._spans = list(pairwise([*bounds.tolist(), rows.shape[0]]))

    def __call__(
        self,
        block: np.ndarray,
        out: np.ndarray | None = None,
        addend: np.ndarray | None = None,
        factor: float = 1.0,
        scale: float = 1.0,
        shift: float = 0.0,
    ) -> np.ndarray:
        """Return `scale * (matrix + shift * I) @ block + factor * addend`.

        `out` may be `addend`, but not `block`. `shift` requires a square matrix.
        """
        if block.shape[1] % WIDTH or block.shape[0] != self.shape[1]:
            raise ValueError(f"cannot multiply {self.shape} by a block of shape {block.shape}")
        if out is None:
            out = allocate_padded_zeros(self.shape[0], block.shape[1])
        arguments = (
            *(self._offsets, self._columns, self._values, block, out),
            out if addend is None else addend,
            tuple(np.array([0 if addend is None else factor, scale, shift], np.float32)),
            _PREFETCH_DISTANCE if block.size > _MAX_CACHED_SIZE else 0,
        )
        map_blocks(lambda span: _multiply(*arguments, *span), self._spans, self._threads)
        return out

    def apply_polynomial(
        self, polynomial: Polynomial, block: np.ndarray, spare: np.ndarray
    ) -> np.ndarray:
        """Return polynomial(matrix) @ block, in `block` or `spare`. Both are overwritten.

        Applying the real factors in turn needs one block less than Horner's rule.
        """
        roots = polynomial.roots()
        scale = abs(polynomial.coef[-1]) ** (1 / len(roots))
        sign = np.sign(polynomial.coef[-1])
        for root in roots[roots.imag >= 0]:
            if root.imag:
                self(block, spare, scale=scale)
                factor = sign * abs(scale * root) ** 2
                self(spare, block, block, factor, sign * scale, -2 * root.real)
            else:
                block, spare = self(block, spare, scale=sign * scale, shift=-root.real), block
            sign = 1
        return block


def pad_columns(vectors: np.ndarray) -> np.ndarray:
    """Copy `vectors` into an aligned float32 block, adding zero columns up to a multiple of 16."""
    block = allocate_padded_zeros(*vectors.shape)
    block[:, : vectors.shape[1]] = vectors
    return block


def scale_matrix(
    matrix: sparse.csr_array, row_factors: np.ndarray, column_factors: np.ndarray | None = None
) -> sparse.csr_array:
    """Return diag(row_factors) · matrix · diag(column_factors), sharing the index arrays."""
    values = matrix.data * np.repeat(row_factors, np.diff(matrix.indptr))
    if column_factors is not None:
        values *= column_factors[matrix.indices]
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def scale_to_unit_mean(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return `matrix` divided by the mean of its positive entries, without overflow."""
    matrix = matrix / matrix.data.max()
    return matrix / matrix.data.mean()


def sum_rows(matrix: sparse.csr_array) -> np.ndarray:
    """Return the row sums, several times faster than `matrix.sum(axis=1)` on short rows."""
    return matrix @ np.ones(matrix.shape[1])


def invert_nonzero(values: np.ndarray) -> np.ndarray:
    """Return 1 / values, with 0 where a value is 0."""
    return np.divide(1, values, out=np.zeros_like(values), where=values != 0)


@inline
def _store_result(
    sums: Lanes,
    offset: int,
    block: np.ndarray,
    out: np.ndarray,
    addend: np.ndarray,
    coefficients: _Coefficients,
) -> None:
    factor, scale, shift = coefficients
    if shift:
        sums = fma(shift, load(block, offset), sums)
    sums = sums * scale
    store(out, offset, fma(factor, load(addend, offset), sums) if factor else sums)


@kernel(allocates=False)
def _multiply(
    offsets: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    block: np.ndarray,
    out: np.ndarray,
    addend: np.ndarray,
    coefficients: _Coefficients,
    prefetch_distance: int,
    start: int,
    stop: int,
) -> None:
    width, last_entry = block.shape[1], offsets[stop] - 1
    for row in range(start, stop):
        first, end, column = np.uint64(offsets[row]), np.uint64(offsets[row + 1]), 0
        if prefetch_distance:
            prefetch_row(out, min(row + 4, stop - 1))
        # Four accumulators stay in registers on AVX2 too. The first pass prefetches whole rows.
        while column + 4 * WIDTH <= width:
            sum_0 = sum_1 = sum_2 = sum_3 = splat(0.0)
            for entry in range(first, end):
                if prefetch_distance and column == 0:
                    prefetch_row(
                        block, columns[min(np.int64(entry) + prefetch_distance, last_entry)]
                    )
                source, value = columns[entry] * width + column, values[entry]
                sum_0 = fma(value, load(block, source), sum_0)
                sum_1 = fma(value, load(block, source + WIDTH), sum_1)
                sum_2 = fma(value, load(block, source + 2 * WIDTH), sum_2)
                sum_3 = fma(value, load(block, source + 3 * WIDTH), sum_3)
            target = row * width + column
            _store_result(sum_0, target, block, out, addend, coefficients)
            _store_result(sum_1, target + WIDTH, block, out, addend, coefficients)
            _store_result(sum_2, target + 2 * WIDTH, block, out, addend, coefficients)
            _store_result(sum_3, target + 3 * WIDTH, block, out, addend, coefficients)
            column += 4 * WIDTH
        while column < width:
            sum_0 = splat(0.0)
            for entry in range(first, end):
                if prefetch_distance and column == 0:
                    prefetch_row(
                        block, columns[min(np.int64(entry) + prefetch_distance, last_entry)]
                    )
                sum_0 = fma(values[entry], load(block, columns[entry] * width + column), sum_0)
            _store_result(sum_0, row * width + column, block, out, addend, coefficients)
            column += WIDTH
