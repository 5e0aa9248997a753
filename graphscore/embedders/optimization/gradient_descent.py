"""Learning rate schedules, blockwise gradient descent, and Adam on padded matrices."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from graphscore.kernels.jit import kernel
from graphscore.kernels.random import create_random_state
from graphscore.kernels.rows import allocate_padded_zeros, draw_padded_uniform, prefetch_row
from graphscore.kernels.simd import WIDTH, fma, load, select_less, splat, sqrt, store
from graphscore.kernels.threads import map_blocks
from graphscore.parameters import Integer

EpochCount = Annotated[Integer, Field(ge=1, le=10_000_000)]
LearningRate = Annotated[float, Field(gt=0, le=1)]
Schedule = Literal["linear", "constant"]

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
_FLUSH_THRESHOLD = 1e-15


@dataclass(frozen=True)
class GradientDescent:
    """The learning rate schedule, seed and thread count of one training run."""

    learning_rate: float
    schedule: Schedule
    seed: int
    threads: int = 1

    def get_learning_rate(self, progress: float) -> float:
        """Return the learning rate after the fraction `progress` of the run."""
        return self.learning_rate * (1 - progress if self.schedule == "linear" else 1)

    def run_blocks(
        self, train: Callable[[int, float, np.ndarray], None], sample_count: int, block_size: int
    ) -> None:
        """Call `train(count, learning_rate, random_state)` for every block of samples.

        With `threads > 1`, the blocks run concurrently and without locks.
        """

        def train_block(start: int) -> None:
            train(
                min(block_size, sample_count - start),
                self.get_learning_rate(start / sample_count),
                create_random_state(self.seed, 0, start),
            )

        starts = iter(range(0, sample_count, block_size))
        while queued_starts := list(itertools.islice(starts, 256)):
            map_blocks(train_block, queued_starts, self.threads)


def estimate_cache_penalty(n_nodes: int, dimension: int) -> float:
    """Estimate the slowdown of random row accesses as the matrix exceeds the CPU cache."""
    return 1 + 0.8 * min(4 * n_nodes * max(dimension, WIDTH) / 50e6, 1)


class AdamWeights:
    """A padded weight matrix, its accumulated gradient, and Adam's two moment estimates."""

    def __init__(self, n_rows: int, n_columns: int, bound: float, rng: np.random.Generator) -> None:
        self.values = draw_padded_uniform(n_rows, n_columns, -bound, bound, rng)
        self.gradient, self._first_moments, self._second_moments = (
            allocate_padded_zeros(n_rows, n_columns) for _ in range(3)
        )
        self._all_rows = np.arange(n_rows)
        self._step_count = 0

    def step(
        self, rate: float, rows: np.ndarray | None = None, l1: float = 0.0, l2: float = 0.0
    ) -> None:
        """Update `rows` with the penalty l1·|w| + l2·w², and reset their gradient to zero."""
        self._step_count += 1
        rate *= (1 - _BETA2**self._step_count) ** 0.5 / (1 - _BETA1**self._step_count)
        rows = self._all_rows if rows is None else rows
        moments = self._first_moments, self._second_moments
        _apply_adam_update(self.values, self.gradient, *moments, rows, rate, l1, l2)


@kernel(allocates=False)
def _apply_adam_update(
    values: np.ndarray,
    gradients: np.ndarray,
    first_moments: np.ndarray,
    second_moments: np.ndarray,
    rows: np.ndarray,
    rate: float,
    l1: float,
    l2: float,
) -> None:
    width = values.shape[1]
    for index in range(len(rows)):
        prefetched_row = rows[min(index + 2, len(rows) - 1)]
        prefetch_row(first_moments, prefetched_row)
        prefetch_row(second_moments, prefetched_row)
        for offset in range(rows[index] * width, (rows[index] + 1) * width, WIDTH):
            value = load(values, offset)
            l1_term = select_less(0.0, value, l1, select_less(value, 0.0, -l1, 0.0))
            gradient = fma(2 * l2, value, load(gradients, offset) + l1_term)
            mean = fma(_BETA1, load(first_moments, offset) - gradient, gradient)
            # Flush small moments to zero: subnormal numbers would slow every later step.
            mean = select_less(mean * mean, _FLUSH_THRESHOLD**2, 0.0, mean)
            square = fma(_BETA2, load(second_moments, offset), (1 - _BETA2) * gradient * gradient)
            square = select_less(square, _FLUSH_THRESHOLD**2, 0.0, square)
            store(values, offset, value - rate * mean / (sqrt(square) + _EPSILON))
            store(first_moments, offset, mean)
            store(second_moments, offset, square)
            store(gradients, offset, splat(0.0))
