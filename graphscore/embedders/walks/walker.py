"""The walker interface, and first-order random walks."""

from collections.abc import Callable

import numpy as np

from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.random import build_alias_table, draw_alias, draw_below
from graphscore.kernels.simd import prefetch

END = -1
"""The padding value of a walk after it reaches a node without out-arcs."""
INTERLEAVED_WALKS = 64
"""The number of walks that advance in lockstep, so that their cache misses overlap."""

Walker = Callable[[np.ndarray, np.ndarray], None]
"""`walker(paths, random_state)` fills the int32 rows of `paths`; column 0 holds the starts."""


def build_arc_alias_table(graph: Graph) -> np.ndarray:
    """Build each node's alias table over its out-arcs; empty if `graph` is unweighted."""
    offsets, _, weights = graph.arcs
    return build_alias_table(weights, offsets) if graph.weighted else np.empty(0, np.uint64)


@inline
def draw_arc(table: np.ndarray, start: int, degree: int, state: np.ndarray) -> int:
    """Draw one of the `degree` arcs from index `start`, uniformly if `table` is empty."""
    return (
        draw_alias(table, start, degree, state) if len(table) else start + draw_below(state, degree)
    )


def create_uniform_walker(graph: Graph) -> Walker:
    """Create a walker that follows out-arcs with probability proportional to their weights."""
    offsets, targets, _ = graph.arcs
    return create_csr_walker(offsets, targets, build_arc_alias_table(graph))


def create_csr_walker(offsets: np.ndarray, targets: np.ndarray, table: np.ndarray) -> Walker:
    """Create a first-order walker over CSR rows; `table` is their alias table, or empty."""
    return lambda paths, state: _sample_walks(
        offsets, targets, table, paths, np.empty(INTERLEAVED_WALKS, np.int64), state
    )


@kernel(allocates=False)
def _sample_walks(
    offsets: np.ndarray,
    targets: np.ndarray,
    table: np.ndarray,
    paths: np.ndarray,
    arcs: np.ndarray,
    state: np.ndarray,
) -> None:
    for first in range(0, len(paths), INTERLEAVED_WALKS):
        last = min(first + INTERLEAVED_WALKS, len(paths))
        for step in range(1, paths.shape[1]):
            for walk in range(first, last):
                node, arc = paths[walk, step - 1], END
                if node != END and offsets[node] < offsets[node + 1]:
                    arc = draw_arc(table, offsets[node], offsets[node + 1] - offsets[node], state)
                    prefetch(targets, arc)
                arcs[walk - first] = arc
            for walk in range(first, last):
                arc = arcs[walk - first]
                paths[walk, step] = next_node = END if arc == END else targets[arc]
                prefetch(offsets, next_node)
