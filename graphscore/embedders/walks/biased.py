"""The second-order walks of node2vec and node2vec+, by rejection sampling in O(edges) memory."""

from typing import NamedTuple

import numpy as np

from graphscore.embedders.walks.walker import (
    END,
    INTERLEAVED_WALKS,
    Walker,
    build_arc_alias_table,
    draw_arc,
)
from graphscore.graphs.graph import Arcs, Graph
from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.random import draw_uniform, scale_below

_EXTRA_TRIALS = 16
_FILTER_BITS_PER_ARC = 32


class _Bias(NamedTuple):
    inverse_p: float
    inverse_q: float
    thresholds: np.ndarray  # empty for plain node2vec
    bloom_filter: np.ndarray  # a one-hash Bloom filter of the arcs, which avoids most searches


def create_biased_walker(graph: Graph, p: float, q: float, gamma: float | None = None) -> Walker:
    """Create a walker for node2vec, or for node2vec+ if `gamma` is not None."""
    arcs, table, strengths = graph.arcs, build_arc_alias_table(graph), graph.adjacency.sum(axis=1)
    thresholds = np.empty(0) if gamma is None else compute_loose_edge_thresholds(graph, gamma)
    bloom_filter = np.zeros(len(arcs.targets) * _FILTER_BITS_PER_ARC // 64 + 1, np.uint64)
    reverse_arcs = np.empty(len(arcs.targets), np.int64)
    _index_arcs(arcs, bloom_filter, reverse_arcs)
    bias = _Bias(1 / p, 1 / q, thresholds, bloom_filter)

    def sample_walks(paths: np.ndarray, state: np.ndarray) -> None:
        scratch = np.empty((2, INTERLEAVED_WALKS), np.int64)
        _sample_walks(arcs, table, bias, reverse_arcs, strengths, paths, scratch, state)

    return sample_walks


def compute_loose_edge_thresholds(graph: Graph, gamma: float) -> np.ndarray:
    """Compute, per node, the weight below which node2vec+ classifies an edge as loose."""
    offsets, _, weights = graph.arcs
    degrees = np.diff(offsets)
    sources, counts = np.repeat(np.arange(graph.n_nodes), degrees), np.maximum(degrees, 1)
    means = np.bincount(sources, weights, graph.n_nodes) / counts
    variances = np.bincount(sources, (weights / means[sources] - 1) ** 2, graph.n_nodes) / counts
    # The factor 1 - 1e-9 prevents rounding from putting equal weights below their mean.
    return np.maximum(means * (1 + gamma * np.sqrt(variances)), 0) * (1 - 1e-9)


@inline
def _find_arc(arcs: Arcs, source: int, target: int) -> int:
    """Return the index of an arc, or −1 if it is absent, by branchless binary search."""
    index = arcs.offsets[source]
    count = arcs.offsets[source + 1] - index
    if count == 0:
        return -1
    while count > 1:
        half = count >> 1
        index += half * (arcs.targets[np.uint64(index + half)] <= target)
        count -= half
    return index if arcs.targets[index] == target else -1


@inline
def _hash_arc(bloom_filter: np.ndarray, source: int, target: int) -> tuple[np.uint64, np.uint64]:
    """Return the word index and the bit mask of an arc in `bloom_filter`."""
    hashed = np.uint64(np.int64(source) << 32 | target) * np.uint64(0x9E3779B97F4A7C15)
    hashed = (hashed ^ hashed >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    return np.uint64(scale_below(hashed, len(bloom_filter))), np.uint64(1) << (
        hashed & np.uint64(63)
    )


@kernel(allocates=False)
def _index_arcs(arcs: Arcs, bloom_filter: np.ndarray, reverse_arcs: np.ndarray) -> None:
    """Fill `bloom_filter`, and store the index of each arc's reverse in `reverse_arcs`."""
    for source in range(len(arcs.offsets) - 1):
        for arc in range(arcs.offsets[source], arcs.offsets[source + 1]):
            target = arcs.targets[arc]
            word, bit = _hash_arc(bloom_filter, source, target)
            bloom_filter[word] |= bit
            reverse_arcs[arc] = _find_arc(arcs, target, source)


@inline
def _compute_arc_bias(arcs: Arcs, bias: _Bias, previous: int, node: int, arc: int) -> float:
    inverse_p, inverse_q, thresholds, bloom_filter = bias
    target = arcs.targets[np.uint64(arc)]
    word, bit = _hash_arc(bloom_filter, target, previous)
    closing_arc = _find_arc(arcs, target, previous) if bloom_filter[word] & bit else -1
    weight = arcs.weights[closing_arc] if closing_arc >= 0 else 0.0
    factor = 1.0 if weight else inverse_q
    if len(thresholds) and not (weight and weight >= thresholds[target]):
        factor = inverse_q + (1 - inverse_q) * weight / thresholds[target] if weight else inverse_q
        factor = min(1.0, inverse_q) if arcs.weights[arc] < thresholds[node] else factor
    return inverse_p if target == previous else factor


@inline
def _draw_arc_by_scan(arcs: Arcs, bias: _Bias, previous: int, node: int, state: np.ndarray) -> int:
    """Draw an out-arc of `node` by weighted reservoir sampling, in O(degree) time."""
    total_weight, selected = 0.0, arcs.offsets[node]
    for arc in range(arcs.offsets[node], arcs.offsets[node + 1]):
        weight = arcs.weights[arc] * _compute_arc_bias(arcs, bias, previous, node, arc)
        total_weight += weight
        selected = arc if draw_uniform(state) * total_weight < weight else selected
    return selected


@kernel(allocates=False)
def _sample_walks(
    arcs: Arcs,
    table: np.ndarray,
    bias: _Bias,
    reverse_arcs: np.ndarray,
    strengths: np.ndarray,
    paths: np.ndarray,
    scratch: np.ndarray,
    state: np.ndarray,
) -> None:
    """Fill `paths`. Each pass runs one trial per pending walk, so a rejection needs no branch."""
    offsets, targets, weights = arcs
    pending, return_arcs = scratch[0], scratch[1]
    max_bias = max(1.0, bias.inverse_q)
    # The part of the return bias above `max_bias` is sampled separately, so that a small p does
    # not lower the acceptance probability of the other arcs.
    excess = max(bias.inverse_p - max_bias, 0.0)
    for first in range(0, len(paths), INTERLEAVED_WALKS):
        for step in range(1, paths.shape[1]):
            n_pending = 0
            for walk in range(first, min(first + INTERLEAVED_WALKS, len(paths))):
                node = paths[walk, step - 1]
                paths[walk, step] = END
                pending[n_pending] = walk
                n_pending += node != END and offsets[node] < offsets[node + 1]
            trials = 0
            while n_pending:
                trials, n_active, n_pending = trials + 1, n_pending, 0
                for slot in range(n_active):
                    walk = pending[slot]
                    node, previous = paths[walk, step - 1], paths[walk, max(step - 2, 0)]
                    start, degree = offsets[node], offsets[node + 1] - offsets[node]
                    arc, accepted = draw_arc(table, start, degree, state), True
                    if step > 1 and trials > degree + _EXTRA_TRIALS:
                        arc = _draw_arc_by_scan(arcs, bias, previous, node, state)
                    elif step > 1:
                        return_arc, envelope = return_arcs[walk - first], max_bias
                        if excess and return_arc >= 0:
                            envelope += excess * weights[return_arc] / strengths[node]
                        sample = draw_uniform(state) * envelope
                        accepted = sample < _compute_arc_bias(arcs, bias, previous, node, arc)
                        accepted |= (sample >= max_bias) | (degree == 1)
                        arc = return_arc if sample >= max_bias else arc
                    paths[walk, step] = targets[arc]
                    if excess:
                        return_arcs[walk - first] = (
                            reverse_arcs[arc] if accepted else return_arcs[walk - first]
                        )
                    pending[slot] = END if accepted else walk
                # Compact in a separate loop: a store to an unresolved address stalls later loads.
                for slot in range(n_active):
                    walk = pending[n_pending] = pending[slot]
                    n_pending += walk != END
