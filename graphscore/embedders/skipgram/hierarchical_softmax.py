"""Skip-gram with hierarchical softmax, which encodes a node as a path in a binary tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphscore.embedders.skipgram.rate_scales import (
    UNSCALED,
    RateScales,
    compute_mean_frequency,
    compute_rate_scales,
)
from graphscore.embedders.skipgram.tile_products import TILE_SIZE
from graphscore.embedders.skipgram.tiles import (
    BUFFERED_TILES,
    SATURATION,
    allocate_tile_buffers,
    broadcast_outputs,
    train_tiles,
)
from graphscore.embedders.walks.sequences import WalkSequence
from graphscore.kernels.jit import kernel
from graphscore.kernels.random import draw_uniform
from graphscore.kernels.rows import prefetch_row
from graphscore.kernels.simd import WIDTH, load, prefetch, select_less, store

ROOT = -1
_REFERENCE_LEAF_COUNT = 4
"""A vertex above this many leaves of mean frequency has a learning rate factor of 1."""
_INPUT_OF_LANE = np.repeat(np.arange(TILE_SIZE, dtype=np.float32), TILE_SIZE)


class Tree(NamedTuple):
    """A binary tree as parent links: 2 · parent + branch, or `ROOT` for the root."""

    leaves: np.ndarray
    internal: np.ndarray

    def split(self, groups: np.ndarray) -> Tree:
        """Expand leaf `groups[u]` to leaf u; a group of two nodes becomes their parent."""
        order = np.argsort(groups, stable=True)
        paired = np.flatnonzero(np.diff(groups[order]) == 0)
        left_nodes, right_nodes = order[paired], order[paired + 1]
        leaves = self.leaves[groups]
        internal = np.concatenate([self.internal, leaves[left_nodes]])
        leaves[left_nodes] = 2 * np.arange(len(self.internal), len(internal))
        leaves[right_nodes] = leaves[left_nodes] + 1
        return Tree(leaves, internal)


class LeafPaths(NamedTuple):
    """The internal vertices on each leaf's path, padded to a multiple of `TILE_SIZE`."""

    offsets: np.ndarray  # int64
    vertices: np.ndarray  # uint32
    signs: np.ndarray  # float32: ±1 by branch, 0 in the padding


def build_huffman_tree(frequencies: np.ndarray) -> Tree:
    """Build the Huffman tree with one leaf per entry of `frequencies`."""
    n_leaves, order = len(frequencies), np.argsort(frequencies, stable=True)
    weights = np.concatenate([frequencies[order], np.full(n_leaves - 1, np.inf)])
    links = np.full(len(weights), ROOT, np.int64)
    _merge_smallest(weights, links)
    return Tree(links[:n_leaves][np.argsort(order)], links[n_leaves:])


@kernel(allocates=False)
def _merge_smallest(weights: np.ndarray, links: np.ndarray) -> None:
    """Run the two-queue Huffman merge; leaves and internal vertices are each sorted by weight."""
    n_leaves = (len(weights) + 1) // 2
    leaf, internal = 0, n_leaves
    for vertex in range(n_leaves - 1):
        total_weight = 0.0
        for branch in range(2):
            if leaf < n_leaves and weights[leaf] <= weights[internal]:
                child, leaf = leaf, leaf + 1
            else:
                child, internal = internal, internal + 1
            links[child] = 2 * vertex + branch
            total_weight += weights[child]
        weights[n_leaves + vertex] = total_weight


def compute_leaf_paths(tree: Tree) -> LeafPaths:
    """Compute the vertices and the branch signs from each leaf to the root."""

    def iter_ancestors() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        leaves, links = np.arange(len(tree.leaves)), tree.leaves
        while (below_root := links != ROOT).any():
            leaves, links = leaves[below_root], links[below_root]
            yield leaves, links
            links = tree.internal[links // 2]

    depths = np.zeros(len(tree.leaves), np.int64)
    for leaves, _ in iter_ancestors():
        depths[leaves] += 1
    offsets = np.concatenate([[0], np.cumsum(-(-depths // TILE_SIZE) * TILE_SIZE)])
    vertices = np.zeros(offsets[-1], np.uint32)
    signs = np.zeros(offsets[-1] + WIDTH, np.float32)
    for height, (leaves, links) in enumerate(iter_ancestors()):
        vertices[offsets[leaves] + height] = links // 2
        signs[offsets[leaves] + height] = 1 - 2 * (links % 2)
    return LeafPaths(offsets, vertices, signs)


@dataclass(frozen=True)
class HierarchicalSoftmax:
    """The loss −Σ log σ(±z·h) over the internal vertices on a context's path."""

    outputs: np.ndarray
    paths: LeafPaths
    weights: np.ndarray
    """The context weights by distance, from `compute_window_weights`."""
    scales: RateScales = UNSCALED

    @classmethod
    def prepare(
        cls,
        outputs: np.ndarray,
        tree: Tree,
        frequencies: np.ndarray,
        weights: np.ndarray,
        rate_exponent: float,
    ) -> HierarchicalSoftmax:
        """Create the loss from node `frequencies` and the context `weights` by distance."""
        paths = compute_leaf_paths(tree)
        relative_frequencies = frequencies / compute_mean_frequency(frequencies)
        is_on_path = paths.signs[: len(paths.vertices)] != 0
        visits = np.repeat(relative_frequencies, np.diff(paths.offsets)) * is_on_path
        vertex_frequencies = np.bincount(paths.vertices, visits, len(outputs))
        scales = RateScales(
            compute_rate_scales(relative_frequencies, rate_exponent),
            compute_rate_scales(vertex_frequencies / _REFERENCE_LEAF_COUNT, rate_exponent),
        )
        return cls(outputs, paths, weights, scales)

    def train(
        self,
        inputs: np.ndarray,
        sequence: WalkSequence,
        rate: float,
        end_rate: float,
        state: np.ndarray,
    ) -> None:
        """Train one pass over `sequence`, with a learning rate from `rate` to `end_rate`."""
        buffers = allocate_tile_buffers(BUFFERED_TILES)
        model = self.outputs, self.paths, self.weights, self.scales
        _train_sequence(inputs, *model, sequence, rate, end_rate, *buffers, state)


@kernel(allocates=False)
def _train_sequence(
    inputs: np.ndarray,
    outputs: np.ndarray,
    paths: LeafPaths,
    weights: np.ndarray,
    scales: RateScales,
    sequence: WalkSequence,
    start_rate: float,
    end_rate: float,
    rows: np.ndarray,
    steps: np.ndarray,
    state: np.ndarray,
) -> None:
    """Train every node in a position's window to predict the path of that position's node."""
    nodes, walk_ids, _, size = sequence
    offsets, vertices, signs = paths
    tile = walk_start = walk_end = 0
    for center in range(size):
        if center == walk_end:
            walk_start = center
            while walk_ids[walk_end] == walk_ids[center]:
                walk_end += 1
        prefetch_row(inputs, nodes[center + 4])
        prefetch(offsets, nodes[center + 4])
        prefetch(vertices, offsets[nodes[center + 2]])
        prefetch(signs, offsets[nodes[center + 2]])
        rate = start_rate + (end_rate - start_rate) * (center / size)
        uniform_sample, radius = draw_uniform(state), 0
        for distance in range(1, len(weights)):
            radius += uniform_sample < weights[distance]
        # The window bounds index the sequence with `center` removed.
        low, high = max(center - radius, walk_start), min(center + radius, walk_end - 1)
        for first in range(low, high, TILE_SIZE):
            rates = select_less(load(_INPUT_OF_LANE, 0), high - first, rate, 0.0)
            for offset in range(offsets[nodes[center]], offsets[nodes[center] + 1], TILE_SIZE):
                store(steps, tile * WIDTH, rates * broadcast_outputs(load(signs, offset)))
                for index in range(TILE_SIZE):
                    position = first + index + (first + index >= center)
                    rows[np.uint64(tile), index] = nodes[np.uint64(position)]
                    rows[np.uint64(tile), TILE_SIZE + index] = vertices[np.uint64(offset + index)]
                tile += 1
                if tile == BUFFERED_TILES:
                    train_tiles(inputs, outputs, rows, steps, tile, 0.0, 0.0, SATURATION, scales)
                    tile = 0
    train_tiles(inputs, outputs, rows, steps, tile, 0.0, 0.0, SATURATION, scales)
