"""The multilayer graph of struc2vec, and random walks on it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphscore.embedders.walks.walker import INTERLEAVED_WALKS, Walker
from graphscore.kernels.jit import kernel
from graphscore.kernels.random import build_alias_table, draw_alias, draw_below, draw_uniform
from graphscore.kernels.simd import prefetch

_NODE_LAYER_DTYPE = np.dtype(
    [("start", np.int64), ("degree", np.int32), ("up_probability", np.float32)]
)


class Layer(NamedTuple):
    """The arcs of one layer in CSR order, with their alias table."""

    degrees: np.ndarray
    targets: np.ndarray
    table: np.ndarray
    up_probabilities: np.ndarray
    """Per node, the probability that a layer change goes to the next higher layer."""


def compute_layer_weights(pairs: sparse.csr_array, distances: np.ndarray) -> sparse.csr_array:
    """Compute symmetric weights exp(−f) for finite distances f, then normalize each row."""
    # Symmetrize 1-based indices, because a sparse sum would drop distances that are zero.
    pair_ids = np.where(np.isfinite(distances), np.arange(1, len(distances) + 1), 0)
    upper = sparse.csr_array((pair_ids, pairs.indices, pairs.indptr), pairs.shape)
    symmetric = upper + upper.T
    degrees = np.diff(symmetric.indptr)
    starts, sizes = symmetric.indptr[:-1][degrees > 0], degrees[degrees > 0]
    arc_distances = distances[symmetric.data - 1]
    row_minima = np.repeat(np.minimum.reduceat(arc_distances, starts), sizes)
    weights = np.exp(row_minima - arc_distances, dtype=np.float64)
    weights /= np.repeat(np.add.reduceat(weights, starts), sizes)
    return sparse.csr_array((weights, symmetric.indices, symmetric.indptr), pairs.shape)


def _build_layer(weights: sparse.csr_array) -> Layer:
    above_mean = weights.data > weights.data.sum() / max(weights.nnz, 1)
    odds = np.log(np.diff(np.concatenate([[0], np.cumsum(above_mean)])[weights.indptr]) + np.e)
    table = build_alias_table(weights.data, weights.indptr)
    return Layer(
        np.diff(weights.indptr), weights.indices.astype(np.int32), table, odds / (odds + 1)
    )


def create_layered_walker(
    pairs: sparse.csr_array, distances: np.ndarray, stay_probability: float
) -> Walker:
    """Create a multilayer walker; `distances` has shape (layers, stored entries of `pairs`)."""
    layers = [_build_layer(compute_layer_weights(pairs, row)) for row in distances]
    degrees, targets, table, up_probabilities = map(np.concatenate, zip(*layers, strict=True))
    # A node's records are contiguous and end in an empty sentinel, so a layer change is cheap.
    records = np.zeros((pairs.shape[0], len(layers) + 1), _NODE_LAYER_DTYPE)
    for field, values in (
        ("start", np.cumsum(degrees) - degrees),
        ("degree", degrees),
        ("up_probability", up_probabilities),
    ):
        records[field][:, :-1] = values.reshape(len(layers), -1).T

    def sample_walks(paths: np.ndarray, state: np.ndarray) -> None:
        current_layers = np.empty(INTERLEAVED_WALKS, np.int64)
        _sample_walks(records, targets, table, stay_probability, paths, current_layers, state)

    return sample_walks


@kernel(allocates=False)
def _sample_walks(
    records: np.ndarray,
    targets: np.ndarray,
    table: np.ndarray,
    stay_probability: float,
    paths: np.ndarray,
    layers: np.ndarray,
    state: np.ndarray,
) -> None:
    for first in range(0, len(paths), INTERLEAVED_WALKS):
        last = min(first + INTERLEAVED_WALKS, len(paths))
        for walk in range(first, last):
            layers[walk - first] = 0
        for step in range(1, paths.shape[1]):
            for walk in range(first, last):
                node, layer = paths[walk, step - 1], layers[walk - first]
                while draw_uniform(state) >= stay_probability:
                    moves_up = draw_uniform(state) < records[node, layer]["up_probability"]
                    layer += moves_up & (records[node, layer + 1]["degree"] > 0)
                    layer -= (not moves_up) & (layer > 0)
                layers[walk - first] = layer
            # Prefetch the slots of the next loop by drawing the same random numbers in advance.
            saved_state = state[0]
            for walk in range(first, last):
                record = records[paths[walk, step - 1], layers[walk - first]]
                slot = record["start"] + draw_below(state, record["degree"])
                prefetch(table, slot)
                prefetch(targets, slot)
            state[0] = saved_state
            for walk in range(first, last):
                record = records[paths[walk, step - 1], layers[walk - first]]
                arc = draw_alias(table, record["start"], record["degree"], state)
                paths[walk, step] = next_node = targets[arc]
                prefetch(records, next_node * records.shape[1] + layers[walk - first])
