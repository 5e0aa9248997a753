"""Shortest-path lengths of an undirected graph, by bit-parallel BFS from 64 sources at a time."""

from typing import NamedTuple

import numpy as np

from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.simd import prefetch
from graphscore.kernels.threads import map_blocks
from graphscore.logging_utils import create_progress_bar

_BATCH_SIZE = 64
# Maximum number of arc visits for an exact computation by default; takes a few seconds.
_EXACT_WORK = 3e9
_TOP_DOWN_COST = 5
"""The time per arc of a top-down step, relative to a bottom-up one, which has no branch."""
_PREFETCH_DISTANCE = 48
_SAMPLED_BATCHES = 8
_T_QUANTILE = 2.365  # Student's t for a 95% confidence interval from 8 batches


class PathLengths(NamedTuple):
    """Shortest-path statistics over all connected pairs of nodes."""

    mean: float
    error: float
    """Half-width of the 95% confidence interval of `mean`."""
    diameter: int
    """A lower bound unless `exact`."""
    exact: bool


class _SearchResult(NamedTuple):
    distance_sum: float
    depth: int
    farthest: int
    work: int


def compute_path_lengths(
    graph: Graph, components: np.ndarray, seed: int, threads: int, exact: bool
) -> PathLengths:
    """Compute path lengths from all nodes, or estimate them from 512 random sources.

    All nodes are used if `exact` is true or the estimated work is at most `_EXACT_WORK`.
    """
    if graph.n_edges == 0:
        return PathLengths(float("nan"), 0.0, 0, True)
    n_reachable = np.bincount(components)[components] - 1
    ones, n_pairs = np.ones(graph.n_nodes), n_reachable.sum()
    # Sampling sources in proportion to `n_reachable` makes their mean distance unbiased.
    samples = np.random.default_rng(seed).choice(
        graph.n_nodes, (_SAMPLED_BATCHES, _BATCH_SIZE), p=n_reachable / n_pairs
    )
    sample_weights = 1 / np.maximum(n_reachable, 1)
    first = _search_batch(graph, samples[0], sample_weights)
    sources = np.flatnonzero(n_reachable)
    if exact or first.work * len(sources) / _BATCH_SIZE <= _EXACT_WORK:
        batches = np.split(sources, range(_BATCH_SIZE, len(sources), _BATCH_SIZE))
        results = _search_batches(graph, batches, ones, threads)
        mean = sum(result.distance_sum for result in results) / n_pairs
        return PathLengths(float(mean), 0.0, max(result.depth for result in results), True)
    results = [first, *_search_batches(graph, list(samples[1:]), sample_weights, threads)]
    means = np.array([result.distance_sum for result in results]) / _BATCH_SIZE
    # The endpoints of a diameter are usually peripheral, so restart from the farthest nodes.
    for _ in range(2):
        results.append(
            _search_batch(graph, np.unique([result.farthest for result in results]), ones)
        )
    error = _T_QUANTILE * means.std(ddof=1) / np.sqrt(len(means))
    diameter = max(result.depth for result in results)
    return PathLengths(float(means.mean()), float(error), diameter, False)


def _search_batches(
    graph: Graph, batches: list[np.ndarray], node_weights: np.ndarray, threads: int
) -> list[_SearchResult]:
    with create_progress_bar("path lengths", len(batches), "batch") as bar:

        def search_and_report(sources: np.ndarray) -> _SearchResult:
            result = _search_batch(graph, sources, node_weights)
            bar.update()
            return result

        return map_blocks(search_and_report, batches, threads)


def _search_batch(graph: Graph, sources: np.ndarray, node_weights: np.ndarray) -> _SearchResult:
    """Run BFS from `sources`; `distance_sum` weights each target by `node_weights`."""
    visited = np.zeros(graph.n_nodes, np.uint64)
    np.bitwise_or.at(visited, sources, np.uint64(1) << np.arange(len(sources), dtype=np.uint64))
    frontier, next_frontier = np.empty((2, graph.n_nodes + 1), np.int32)
    starts = np.unique(sources)
    frontier[: len(starts)] = starts
    offsets, targets, _ = graph.arcs
    next_visited = visited.copy()
    return _SearchResult(
        *_run_bfs(
            offsets,
            targets,
            node_weights,
            visited,
            next_visited,
            frontier,
            len(starts),
            next_frontier,
        )
    )


@inline
def _count_bits(bits: np.uint64) -> int:
    count = 0
    while bits:  # LLVM turns this loop into one instruction
        bits &= bits - np.uint64(1)
        count += 1
    return count


@inline
def _expand_top_down(
    offsets: np.ndarray,
    targets: np.ndarray,
    frontier: np.ndarray,
    visited: np.ndarray,
    next_visited: np.ndarray,
    next_frontier: np.ndarray,
) -> int:
    """Add the bits of `frontier` to its neighbors, and return the size of `next_frontier`."""
    n_next = 0
    for node in frontier:
        bits = visited[node]
        for neighbor in targets[offsets[node] : offsets[node + 1]]:
            previous_bits = next_visited[neighbor]
            if bits & ~previous_bits:
                next_visited[neighbor] = previous_bits | bits
                next_frontier[n_next] = neighbor
                n_next += previous_bits == visited[neighbor]
    return n_next


@inline
def _expand_bottom_up(
    offsets: np.ndarray,
    targets: np.ndarray,
    all_bits: np.uint64,
    visited: np.ndarray,
    next_visited: np.ndarray,
    next_frontier: np.ndarray,
) -> int:
    """Have the effect of `_expand_top_down`, by reading the neighbors of each unfinished node."""
    n_next = 0
    for node in range(len(visited)):
        bits = visited[node]
        if bits != all_bits:
            for arc in range(offsets[node], offsets[node + 1]):
                prefetched_arc = np.uint64(min(arc + _PREFETCH_DISTANCE, len(targets) - 1))
                prefetch(visited, targets[prefetched_arc])
                bits = bits | visited[np.uint32(targets[np.uint64(arc)])]
            next_visited[node], next_frontier[n_next] = bits, node
            n_next += bits != visited[node]
    return n_next


@kernel(allocates=False)
def _run_bfs(
    offsets: np.ndarray,
    targets: np.ndarray,
    node_weights: np.ndarray,
    visited: np.ndarray,
    next_visited: np.ndarray,
    frontier: np.ndarray,
    n_frontier: int,
    next_frontier: np.ndarray,
) -> tuple[float, int, int, int]:
    """Return the fields of `_SearchResult`.

    Bit i of `visited[node]` is set if `node` is within `depth` of source i, and bit i of
    `next_visited[node]` if it is within `depth + 1`.
    """
    distance_sum, depth, work, all_bits = 0.0, 0, len(visited), np.uint64(0)
    for node in frontier[:n_frontier]:
        all_bits |= visited[node]
    unfinished_arc_count = len(targets)
    while True:
        frontier_arc_count = 0
        for node in frontier[:n_frontier]:
            degree = offsets[node + 1] - offsets[node]
            frontier_arc_count += degree
            unfinished_arc_count -= degree * (visited[node] == all_bits)
        work += frontier_arc_count
        if _TOP_DOWN_COST * frontier_arc_count > unfinished_arc_count + len(visited):
            n_next = _expand_bottom_up(
                offsets, targets, all_bits, visited, next_visited, next_frontier
            )
        else:
            n_next = _expand_top_down(
                offsets, targets, frontier[:n_frontier], visited, next_visited, next_frontier
            )
        if n_next == 0:
            return distance_sum, depth, frontier[0], work
        depth += 1
        for node in next_frontier[:n_next]:
            distance_sum += (
                depth * _count_bits(next_visited[node] ^ visited[node]) * node_weights[node]
            )
            visited[node] = next_visited[node]
        frontier, next_frontier, n_frontier = next_frontier, frontier, n_next
