"""Pairs that a sampled score sums one by one: the graph's edges and the nearest neighbors.

Such a pair matters to one node of a leaf only. As a partner of the whole leaf it would cost 64
distances in every pass.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphscore.kernels.jit import kernel
from graphscore.kernels.scratch import concatenate_columns
from graphscore.kernels.simd import WIDTH, load, prefetch, splat, store
from graphscore.kernels.threads import map_blocks
from graphscore.scoring.divergence.distances import (
    LEAF,
    compute_log_kernel,
    compute_pair_distances,
)
from graphscore.scoring.divergence.pair_kernels import compute_power

_BLOCK_ROWS = 4096
BATCH_SIZE = 1024
"""The number of pairs whose powers are computed together."""


class ListedPairs(NamedTuple):
    """Node i is paired with `nodes[offsets[i] : offsets[i + 1]]`, which are in later leaves."""

    offsets: np.ndarray  # int64
    nodes: np.ndarray  # int32
    logs: np.ndarray  # float32: log₂(1 − d/D), followed by `WIDTH` values of padding


def list_pairs(
    points: np.ndarray, max_distance: float, adjacency: sparse.csr_array, threads: int
) -> ListedPairs:
    """List the pairs of the symmetric `adjacency` once, except those within a leaf."""

    def list_block(start: int) -> list[np.ndarray]:
        offsets = adjacency.indptr[start : start + _BLOCK_ROWS + 1]
        rows = np.repeat(np.arange(len(offsets) - 1, dtype=np.int32) + start, np.diff(offsets))
        columns = adjacency.indices[offsets[0] : offsets[-1]]
        is_listed = columns > rows | LEAF - 1
        pairs = np.array([rows[is_listed], columns[is_listed]], np.int32)
        distances = np.empty(pairs.shape[1], np.float32)
        compute_pair_distances(points, pairs, distances)
        counts = np.bincount(pairs[0] - start, minlength=len(offsets) - 1)
        return [counts, pairs[1].copy(), compute_log_kernel(distances / np.float32(max_distance))]

    def generate_blocks() -> Iterator[list[np.ndarray]]:
        for starts in itertools.batched(range(0, len(points), _BLOCK_ROWS), 32, strict=False):
            yield from map_blocks(list_block, starts, threads)
        yield [np.empty(0, np.int64), np.empty(0, np.int32), np.zeros(WIDTH, np.float32)]

    counts, nodes, logs = concatenate_columns(generate_blocks())
    return ListedPairs(np.append(0, np.cumsum(counts)), nodes, logs)


@kernel(allocates=False)
def sum_listed_pairs(
    offsets: np.ndarray,
    nodes: np.ndarray,
    logs: np.ndarray,
    start_node: int,
    stop_node: int,
    codes: np.ndarray,
    alpha: float,
    source_t: np.ndarray,
    target_t: np.ndarray,
    source_sums: np.ndarray,
    target_sums: np.ndarray,
    table: np.ndarray,
    heavy_pairs: np.ndarray,
    heavy_weights: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> int:
    """Add the pairs of a range of nodes as `sum_leaves` does, and return the heavy pair count.

    `indices` and `values` are workspaces of shape (2, `BATCH_SIZE`).
    """
    sources, target_codes, weights, factors = indices[0], indices[1], values[0], values[1]
    source, heavy_count, first_code = start_node, 0, codes[start_node]
    for start in range(offsets[start_node], offsets[stop_node], BATCH_SIZE):
        targets = nodes[start : min(start + BATCH_SIZE, offsets[stop_node])]
        # A loop without branches or dependent stores overlaps the cache misses.
        for slot in range(len(targets)):
            target = np.uint32(targets[slot])
            weights[slot], factors[slot] = target_t[0, target], target_t[1, target]
            target_codes[slot] = codes[target]
            prefetch(target_sums, target)
        for slot in range(len(targets)):
            while offsets[np.uint32(source + 1)] <= start + slot:
                source += 1
            sources[slot] = source
            weights[slot] += source_t[0, np.uint32(source)]
            factors[slot] *= source_t[1, np.uint32(source)]
        for slot in range(0, len(targets), WIDTH):
            powers = compute_power(splat(alpha), load(logs, start + slot), load(weights, slot))
            store(weights, slot, powers * load(factors, slot))
        for slot in range(len(targets)):
            node, weight = np.uint32(sources[slot]), weights[slot]
            source_sums[node] += weight
            target_sums[np.uint32(targets[slot])] += weight
            table[np.uint32(codes[node] - first_code), np.uint32(target_codes[slot])] += weight
        for slot in range(len(targets) if len(heavy_weights) else 0):
            node, target, weight = np.uint32(sources[slot]), np.uint32(targets[slot]), weights[slot]
            is_heavy = weight > min(source_t[2, node], target_t[2, target])
            if is_heavy and heavy_count < len(heavy_weights):
                heavy_pairs[heavy_count, 0], heavy_pairs[heavy_count, 1] = node, target
                heavy_weights[heavy_count] = weight
                heavy_count += 1
    return heavy_count
