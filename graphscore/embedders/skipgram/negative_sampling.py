"""Skip-gram with negative sampling, computed in tiles.

Positive tiles pair a block of four consecutive positions with a nearby block. Negative tiles
pair four widely spaced positions with four noise nodes. Step sizes are weighted so that the
expected gradient equals that of word2vec.
"""

import math
from dataclasses import dataclass

import numpy as np

from graphscore.embedders.skipgram.rate_scales import RateScales, compute_node_scales
from graphscore.embedders.skipgram.tile_products import TILE_SIZE
from graphscore.embedders.skipgram.tiles import (
    BUFFERED_TILES,
    SATURATION,
    allocate_tile_buffers,
    broadcast_inputs,
    broadcast_outputs,
    train_tiles,
)
from graphscore.embedders.walks.sequences import WalkSequence
from graphscore.kernels.jit import kernel
from graphscore.kernels.random import build_alias_table, draw_alias, draw_uniform
from graphscore.kernels.rows import prefetch_row
from graphscore.kernels.simd import WIDTH, load, select_less, store

NOISE_POWER = 0.75
_MAX_STRIDE_BLOCKS = 64
# Noise nodes are held in a ring buffer and used _REUSE_COUNT times, to reduce memory traffic.
_RING_SIZE, _REUSE_COUNT = 32, 5


def count_noise_tiles(negatives: float, negative_weight: float) -> int:
    """Count the tiles for `negatives` samples per node, each weighted by `negative_weight`."""
    return math.ceil(negatives / negative_weight / TILE_SIZE)


def compute_tile_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the probability of training the tile k blocks away, and its pair weights.

    The weights apply when the tile is trained. Their rows are ordered by signed block offset.
    """
    max_lag = -(-(len(weights) - 1) // TILE_SIZE)
    inputs, outputs = np.divmod(np.arange(WIDTH), TILE_SIZE)
    distances = np.abs(TILE_SIZE * np.arange(-max_lag, max_lag + 1)[:, None] + outputs - inputs)
    pair_weights = np.pad(weights, (0, 2 * TILE_SIZE))[distances]
    probabilities = np.maximum(pair_weights.mean(axis=1), pair_weights.max(axis=1) / 2)
    probabilities[max_lag] = 1
    return probabilities[max_lag:], (pair_weights / probabilities[:, None]).astype(np.float32)


@dataclass(frozen=True)
class NegativeSampling:
    """The loss −log σ(z·h) per context, plus −log σ(−z·h) for `negatives` noise nodes."""

    outputs: np.ndarray
    noise_table: np.ndarray
    probabilities: np.ndarray
    pair_weights: np.ndarray
    negatives: int
    negative_weight: float
    scales: RateScales

    @classmethod
    def prepare(
        cls,
        outputs: np.ndarray,
        frequencies: np.ndarray,
        weights: np.ndarray,
        negatives: int,
        negative_weight: float,
        rate_exponent: float = 0.0,
    ) -> NegativeSampling:
        """Create the loss from node `frequencies` and the context `weights` by distance."""
        noise_table = build_alias_table(frequencies**NOISE_POWER)
        scales = compute_node_scales(frequencies, rate_exponent)
        tile_weights = compute_tile_weights(weights)
        return cls(outputs, noise_table, *tile_weights, negatives, negative_weight, scales)

    def train(
        self,
        inputs: np.ndarray,
        sequence: WalkSequence,
        rate: float,
        end_rate: float,
        state: np.ndarray,
    ) -> None:
        """Train one pass over `sequence`, with a learning rate from `rate` to `end_rate`."""
        mean_contexts = float(sequence.context_totals[: sequence.size].mean())
        n_noise = count_noise_tiles(self.negatives * mean_contexts, self.negative_weight)
        rows, steps = allocate_tile_buffers(BUFFERED_TILES + len(self.pair_weights) + n_noise)
        _train_sequence(
            inputs,
            self.outputs,
            sequence,
            self.probabilities,
            self.pair_weights,
            self.noise_table,
            n_noise,
            self.negatives / (TILE_SIZE * n_noise),
            rate,
            end_rate,
            self.scales,
            rows,
            steps,
            np.empty((_RING_SIZE, TILE_SIZE), np.uint32),
            state,
        )


@kernel(allocates=False)
def _train_sequence(
    inputs: np.ndarray,
    outputs: np.ndarray,
    sequence: WalkSequence,
    probabilities: np.ndarray,
    pair_weights: np.ndarray,
    noise_table: np.ndarray,
    n_noise: int,
    noise_weight: float,
    start_rate: float,
    end_rate: float,
    scales: RateScales,
    rows: np.ndarray,
    steps: np.ndarray,
    ring: np.ndarray,
    state: np.ndarray,
) -> None:
    nodes, walk_ids, context_totals, size = sequence
    n_blocks, max_lag = (size + TILE_SIZE - 1) // TILE_SIZE, len(probabilities) - 1
    stride = min(_MAX_STRIDE_BLOCKS, n_blocks // TILE_SIZE) * TILE_SIZE
    for slot in range(_RING_SIZE):
        for index in range(TILE_SIZE):
            ring[slot, index] = draw_alias(noise_table, 0, len(noise_table), state)
    tile = use_count = 0
    for block in range(n_blocks):
        start = block * TILE_SIZE
        rate = start_rate + (end_rate - start_rate) * (block / n_blocks)
        for index in range(TILE_SIZE):
            prefetch_row(inputs, nodes[np.uint64(start + index)])
            prefetch_row(outputs, nodes[np.uint64(start + index)])
        input_ids = broadcast_inputs(load(walk_ids, start))
        uniform_sample, radius = draw_uniform(state), 0
        for distance in range(1, max_lag + 1):
            radius += uniform_sample < probabilities[distance]
        for neighbor in range(max(block - radius, 0), min(block + radius + 1, n_blocks)):
            id_delta = input_ids - broadcast_outputs(load(walk_ids, neighbor * TILE_SIZE))
            weights = load(pair_weights, (max_lag + neighbor - block) * WIDTH) * rate
            store(steps, tile * WIDTH, select_less(id_delta * id_delta, 0.5, weights, 0.0))
            for index in range(TILE_SIZE):
                rows[np.uint64(tile), index] = nodes[np.uint64(start + index)]
                rows[np.uint64(tile), TILE_SIZE + index] = nodes[
                    np.uint64(neighbor * TILE_SIZE + index)
                ]
            tile += 1
        # Use distant positions: nearby ones would give a shared negative correlated gradients.
        for index in range(TILE_SIZE):
            position = start + index - index * stride
            position += n_blocks * TILE_SIZE * (position < 0)
            rows[np.uint64(tile), index] = nodes[np.uint64(position)]
            step = -rate * noise_weight * context_totals[np.uint64(position)]
            for column in range(TILE_SIZE):
                steps[np.uint64(tile), index * TILE_SIZE + column] = step
        for noise_tile in range(tile, tile + n_noise):
            store(steps, noise_tile * WIDTH, load(steps, tile * WIDTH))
            use_count += 1
            slot = use_count % _RING_SIZE
            for index in range(TILE_SIZE):
                rows[np.uint64(noise_tile), index] = rows[np.uint64(tile), index]
                rows[np.uint64(noise_tile), TILE_SIZE + index] = ring[slot, index]
            for index in range(TILE_SIZE if use_count % _REUSE_COUNT == 0 else 0):
                ring[slot, index] = draw_alias(noise_table, 0, len(noise_table), state)
                prefetch_row(outputs, ring[slot, index])
        tile += n_noise
        if tile >= BUFFERED_TILES or block == n_blocks - 1:
            train_tiles(inputs, outputs, rows, steps, tile, 0.0, 0.0, SATURATION, scales)
            tile = 0
