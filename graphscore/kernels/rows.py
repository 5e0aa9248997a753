"""Tables of float32 vectors whose rows are aligned and zero-padded to a multiple of `WIDTH`."""

import numpy as np

from graphscore.kernels.jit import inline
from graphscore.kernels.simd import WIDTH, fma, load, prefetch, splat, store, sum_lanes


def allocate_padded_zeros(n_rows: int, dimension: int) -> np.ndarray:
    """Allocate a table with cache-line-aligned rows; `table[:, :dimension]` holds the vectors."""
    width = -(-dimension // WIDTH) * WIDTH
    buffer = np.zeros(n_rows * width + WIDTH, np.float32)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + n_rows * width].reshape(n_rows, width)


def draw_padded_uniform(
    n_rows: int, dimension: int, low: float, high: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw a padded table of uniform values in [low, high), in chunks to avoid a second copy."""
    table = allocate_padded_zeros(n_rows, dimension)
    for start in range(0, n_rows, 4096):
        rows = table[start : start + 4096, :dimension]
        rows[:] = low + (high - low) * rng.random(rows.shape, np.float32)
    return table


@inline
def dot(left: np.ndarray, left_row: int, right: np.ndarray, right_row: int) -> float:
    """Return the dot product of `left[left_row]` and `right[right_row]`."""
    width = left.shape[1]
    sums = splat(0.0)
    for column in range(0, width, WIDTH):
        sums = fma(
            load(left, left_row * width + column), load(right, right_row * width + column), sums
        )
    return sum_lanes(sums)


@inline
def add_scaled(
    target: np.ndarray, target_row: int, factor: float, source: np.ndarray, source_row: int
) -> None:
    """Add `factor * source[source_row]` to `target[target_row]` in place."""
    width = target.shape[1]
    for column in range(0, width, WIDTH):
        offset = target_row * width + column
        store(
            target,
            offset,
            fma(factor, load(source, source_row * width + column), load(target, offset)),
        )


@inline
def prefetch_row(table: np.ndarray, row: int) -> None:
    """Prefetch every cache line of `table[row]`."""
    width = table.shape[1]
    for column in range(0, width, WIDTH):
        prefetch(table, row * width + column)
