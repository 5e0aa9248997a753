"""Contrastive training on sampled node pairs, used by LINE, VERSE and SINE."""

from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from graphscore.embedders.optimization.gradient_descent import (
    GradientDescent,
    estimate_cache_penalty,
)
from graphscore.embedders.skipgram.rate_scales import UNSCALED, RateScales
from graphscore.embedders.skipgram.tile_products import TILE_SIZE
from graphscore.embedders.skipgram.tiles import allocate_tile_buffers, train_tiles
from graphscore.embedders.walks.walker import END, Walker
from graphscore.kernels.jit import kernel
from graphscore.kernels.random import draw_alias, draw_below
from graphscore.kernels.rows import prefetch_row
from graphscore.kernels.simd import WIDTH, splat, store

_BUFFERED_TILES = 96
_REUSE_COUNT = 4
_POOL_SIZE = 256
_MAX_BLOCK_SIZE = 2**14
_MIN_BLOCKS = 64
"""The minimum block count. The learning rate is constant within a block."""


class PairSampler(Protocol):
    """A distribution over positive pairs."""

    def sample(self, count: int, state: np.ndarray) -> np.ndarray:
        """Draw about `count` int32 rows (source, target); the target is `END` if none exists."""


@dataclass(frozen=True)
class EdgeSampler:
    """Draws a source from the alias table `sources`, and its target by one step of `walker`."""

    sources: np.ndarray
    walker: Walker

    def sample(self, count: int, state: np.ndarray) -> np.ndarray:
        """Draw `count` int32 rows (source, target)."""
        pairs = np.empty((count, 2), np.int32)
        pairs[:, 0] = draw_nodes(self.sources, count, state, _REUSE_COUNT)
        self.walker(pairs, state)
        return pairs


@dataclass(frozen=True)
class ContrastiveLoss:
    """The loss −log σ(z·h − b) per positive pair, plus −log σ(b′ − z·h) per negative sample."""

    sampler: PairSampler
    noise_table: np.ndarray
    negatives: int
    biases: tuple[float, float] = (0.0, 0.0)

    def train(
        self, inputs: np.ndarray, outputs: np.ndarray, n_pairs: int, descent: GradientDescent
    ) -> None:
        """Train `inputs` and `outputs` in place on `n_pairs` pairs. They may be the same array."""
        block_size = min(_MAX_BLOCK_SIZE, TILE_SIZE * -(-n_pairs // (_MIN_BLOCKS * TILE_SIZE)))
        descent.run_blocks(partial(self.train_block, inputs, outputs), n_pairs, block_size)

    def train_block(
        self, inputs: np.ndarray, outputs: np.ndarray, count: int, rate: float, state: np.ndarray
    ) -> None:
        """Draw `count` pairs and train them at the constant learning rate `rate`."""
        n_noise = _count_noise_tiles(self.negatives)
        weight = self.negatives / (TILE_SIZE * n_noise)
        pairs = self.sampler.sample(count, state)
        buffers = allocate_tile_buffers(_BUFFERED_TILES + n_noise + 1)
        noise = draw_nodes(
            self.noise_table, (len(pairs) + TILE_SIZE) * n_noise, state, _REUSE_COUNT
        )
        settings = n_noise, rate, weight, *self.biases, UNSCALED
        _train_pairs(inputs, outputs, pairs, noise, *settings, *buffers)


def _count_noise_tiles(negatives: int) -> int:
    """Count the noise tiles per four pairs. Steps are weighted to total `negatives` samples."""
    return max(1, round(negatives / TILE_SIZE))


def estimate_pair_seconds(n_nodes: int, dimension: int, negatives: int) -> float:
    """Estimate the time in seconds to draw and train one pair with its negative samples."""
    tiles = 1 + _count_noise_tiles(negatives)
    return tiles * (1.1e-8 + 1e-10 * dimension) * estimate_cache_penalty(n_nodes, dimension)


def draw_nodes(
    table: np.ndarray, count: int, state: np.ndarray, reuse_count: int = 1
) -> np.ndarray:
    """Draw `count` nodes from the alias table `table`.

    Each draw is used `reuse_count` times on average, while its row is in cache. Repeats are in
    random order, because repeating the same pair would increase the gradient variance.
    """
    nodes = np.empty(count, np.int32)
    _fill_samples(table, nodes, reuse_count, state)
    return nodes


@kernel(allocates=False)
def _fill_samples(
    table: np.ndarray, nodes: np.ndarray, reuse_count: int, state: np.ndarray
) -> None:
    for first in range(0, len(nodes), reuse_count * _POOL_SIZE):
        for index in range(first, min(first + _POOL_SIZE, len(nodes))):
            nodes[index] = draw_alias(table, 0, len(table), state)
        for index in range(first + _POOL_SIZE, min(first + reuse_count * _POOL_SIZE, len(nodes))):
            nodes[index] = nodes[first + draw_below(state, _POOL_SIZE)]


@kernel(allocates=False)
def _train_pairs(
    inputs: np.ndarray,
    outputs: np.ndarray,
    pairs: np.ndarray,
    noise: np.ndarray,
    n_noise: int,
    rate: float,
    noise_weight: float,
    positive_bias: float,
    negative_bias: float,
    scales: RateScales,
    rows: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Train `pairs`. Four pairs fill one tile's diagonal and share the following noise tiles."""
    tile = 0
    for first in range(0, len(pairs), TILE_SIZE):
        for cleared_tile in range(tile, tile + n_noise + 1):
            store(steps, cleared_tile * WIDTH, splat(0.0))
        for index in range(TILE_SIZE):
            is_valid = first + index < len(pairs) and pairs[first + index, 1] != END
            source, target = (
                (pairs[first + index, 0], pairs[first + index, 1])
                if is_valid
                else (np.int32(0), np.int32(0))
            )
            prefetch_row(inputs, int(source))
            prefetch_row(outputs, int(target))
            rows[tile, index], rows[tile, TILE_SIZE + index] = source, target
            steps[tile, index * TILE_SIZE + index] = rate * is_valid
            for noise_tile in range(n_noise):
                row = tile + 1 + noise_tile
                rows[row, index] = source
                rows[row, TILE_SIZE + index] = noise[(first + index) * n_noise + noise_tile]
                for column in range(TILE_SIZE):
                    steps[row, index * TILE_SIZE + column] = -rate * noise_weight * is_valid
        tile += n_noise + 1
        if tile >= _BUFFERED_TILES or first + TILE_SIZE >= len(pairs):
            train_tiles(
                inputs, outputs, rows, steps, tile, positive_bias, negative_bias, np.inf, scales
            )
            tile = 0
