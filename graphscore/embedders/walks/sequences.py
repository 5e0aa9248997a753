"""A batch of walks concatenated into one node sequence, the input of the skip-gram losses."""

from typing import NamedTuple

import numpy as np

from graphscore.embedders.walks.walker import END
from graphscore.kernels.jit import kernel
from graphscore.kernels.random import draw_uniform
from graphscore.kernels.simd import WIDTH


class WalkSequence(NamedTuple):
    """Concatenated walks. The arrays are padded past `size` with positions in no walk."""

    nodes: np.ndarray  # uint32
    walk_ids: np.ndarray  # float32, the index of each position's walk
    context_totals: np.ndarray  # float32, the summed weight of each position's contexts
    size: int


def compute_window_weights(window: int, length: int, shrink: bool = True) -> np.ndarray:
    """Compute the weight of a context at distances 0, 1, …, for walks of `length` nodes.

    With `shrink`, the weight is the probability that a radius drawn uniformly from 1..`window`
    is at least that distance.
    """
    distances = np.arange(min(window, length - 1) + 1)
    weights = (window + 1 - distances) / window if shrink else np.ones(len(distances))
    weights[0] = 0
    return weights


def compute_keep_probabilities(frequencies: np.ndarray, subsample: float) -> np.ndarray:
    """Compute each node's subsampling keep probability; empty if no visit is dropped."""
    ratio = subsample / frequencies
    probabilities = np.sqrt(ratio) + ratio
    drops_visits = subsample and probabilities.min() < 1
    return probabilities.astype(np.float32) if drops_visits else np.empty(0, np.float32)


def concatenate_walks(
    paths: np.ndarray, probabilities: np.ndarray, weights: np.ndarray, state: np.ndarray
) -> WalkSequence:
    """Concatenate `paths`, keeping each visit with its node's entry of `probabilities`."""
    capacity = paths.size + 2 * WIDTH
    nodes, context_totals = np.zeros(capacity, np.uint32), np.zeros(capacity, np.float32)
    walk_ids = np.empty(capacity, np.float32)
    size = _fill_sequence(
        paths, probabilities, np.cumsum(weights), nodes, walk_ids, context_totals, state
    )
    walk_ids[size : size + 2 * WIDTH] = -1 - np.arange(2 * WIDTH)
    return WalkSequence(nodes, walk_ids, context_totals, size)


@kernel(allocates=False)
def _fill_sequence(
    paths: np.ndarray,
    probabilities: np.ndarray,
    cumulative: np.ndarray,
    nodes: np.ndarray,
    walk_ids: np.ndarray,
    context_totals: np.ndarray,
    state: np.ndarray,
) -> int:
    size, radius = 0, len(cumulative) - 1
    for walk in range(len(paths)):
        first = size
        for step in range(paths.shape[1]):
            node = paths[walk, step]
            if node == END:
                break
            nodes[size] = node
            size += len(probabilities) == 0 or draw_uniform(state) < probabilities[node]
        if size - first == 1:
            size = first
        for index in range(first, size):
            walk_ids[index] = walk
            n_left, n_right = min(index - first, radius), min(size - 1 - index, radius)
            context_totals[index] = cumulative[n_left] + cumulative[n_right]
    return size
