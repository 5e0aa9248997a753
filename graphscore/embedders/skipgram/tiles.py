"""Logistic gradient steps on tiles of four input vectors by four output vectors.

The 16 dot products of a tile fill one `Lanes`, so they share one reduction and one sigmoid, and
each loaded row is used in four pairs. A loss only fills the tile buffers: `rows[t]` holds four
input row indices, then four output row indices, and `steps[t, 4i + j]` is the step size for
input i and output j. It is positive for a positive pair, negative for a negative sample, and
zero to skip the pair.
"""

import numpy as np
from llvmlite.ir import IRBuilder, Value

from graphscore.embedders.skipgram.rate_scales import RateScales
from graphscore.embedders.skipgram.tile_products import (
    TILE_SIZE,
    compute_tile_dots,
    update_tile_rows,
)
from graphscore.kernels.jit import kernel
from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.kernels.simd import (
    WIDTH,
    emit_shuffle,
    lanewise,
    load,
    select_less,
    sigmoid,
    store,
)

TILES_PER_GROUP = 6
"""The number of tiles whose gradients are computed together, to hide the sigmoid's latency."""
BUFFERED_TILES = 192
"""The number of tiles buffered before training: enough to prefetch, few enough to stay in cache."""
SATURATION = 6.0
"""The absolute logit from which word2vec skips a pair."""


def allocate_tile_buffers(n_tiles: int) -> tuple[np.ndarray, np.ndarray]:
    """Allocate `rows` and `steps` for `n_tiles`, plus two scratch rows per tile of one group."""
    rows = np.zeros((n_tiles, 2 * TILE_SIZE), np.uint32)
    return rows, allocate_padded_zeros(n_tiles + 2 * TILES_PER_GROUP, WIDTH)


@lanewise
def broadcast_inputs(builder: IRBuilder, values: Value) -> Value:
    """Broadcast lane i of the first four lanes to the tile's pairs with input i."""
    return emit_shuffle(builder, values, values, [pair // TILE_SIZE for pair in range(WIDTH)])


@lanewise
def broadcast_outputs(builder: IRBuilder, values: Value) -> Value:
    """Broadcast lane j of the first four lanes to the tile's pairs with output j."""
    return emit_shuffle(builder, values, values, [pair % TILE_SIZE for pair in range(WIDTH)])


@lanewise
def _rotate_quarters(builder: IRBuilder, values: Value) -> Value:
    """Move the second four lanes to the first four."""
    return emit_shuffle(builder, values, values, list(range(TILE_SIZE, TILE_SIZE + WIDTH)))


@kernel(allocates=False)
def train_tiles(
    inputs: np.ndarray,
    outputs: np.ndarray,
    rows: np.ndarray,
    steps: np.ndarray,
    n_tiles: int,
    positive_bias: float,
    negative_bias: float,
    saturation: float,
    scales: RateScales,
) -> None:
    """Apply z += g·h and h += g·z to each pair, where g = step · σ(∓s) and s = z·h − bias.

    Each update is multiplied by its row's factor in `scales`. Pairs with |s| ≥ `saturation` are
    skipped. `steps` is overwritten.
    """
    scratch_row = len(steps) - 2 * TILES_PER_GROUP
    scale_row, (input_scales, output_scales) = scratch_row + TILES_PER_GROUP, scales
    steps[scale_row:] = 1
    for first in range(0, n_tiles, TILES_PER_GROUP):
        last = min(first + TILES_PER_GROUP, n_tiles)
        for tile in range(first, last):
            if len(input_scales):
                source, target = np.uint64(tile), np.uint64(scale_row + tile - first)
                for index in range(TILE_SIZE):
                    steps[target, index] = input_scales[rows[source, index]]
                    steps[target, TILE_SIZE + index] = output_scales[
                        rows[source, TILE_SIZE + index]
                    ]
            dots = compute_tile_dots(inputs, outputs, rows, tile)
            store(steps, (scratch_row + tile - first) * WIDTH, dots)
        for tile in range(first, last):
            step = load(steps, tile * WIDTH)
            dots = load(steps, (scratch_row + tile - first) * WIDTH)
            dots -= select_less(step, 0.0, negative_bias, positive_bias)
            step *= sigmoid(select_less(step, 0.0, dots, 0.0 - dots))
            step = select_less(dots * dots, saturation * saturation, step, 0.0)
            factors = load(steps, (scale_row + tile - first) * WIDTH)
            store(steps, tile * WIDTH, step * broadcast_inputs(factors))
            output_step = step * broadcast_outputs(_rotate_quarters(factors))
            store(steps, (scratch_row + tile - first) * WIDTH, output_step)
        for tile in range(first, last):
            prefetched_tile = min(tile + TILES_PER_GROUP, n_tiles - 1)
            output_row = scratch_row + tile - first
            update_tile_rows(inputs, outputs, rows, tile, steps, output_row, prefetched_tile)
