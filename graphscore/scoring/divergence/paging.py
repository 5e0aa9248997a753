"""Distances between memory-mapped points, of which only one window is resident at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from graphscore.kernels.jit import kernel
from graphscore.scoring.divergence.distances import (
    LEAF,
    allocate_leaf_rows,
    compute_squared_distances,
    transpose_leaf,
)


class Paging(NamedTuple):
    """A bound on the memory that one band uses for points and distances."""

    max_bytes: int
    release_pages: Callable[[], None]
    """Removes the mapped points from the resident set."""


def generate_squared_distances(
    points: np.ndarray, partners: np.ndarray, spans: np.ndarray, leaves: range, paging: Paging
) -> Iterator[tuple[range, np.ndarray]]:
    """Yield consecutive ranges of `leaves`, each with the squared distances of all of its pairs."""
    dimension = points.shape[1]
    window_size = max(1, paging.max_bytes // 3 // points[0].nbytes)
    row_counts = np.diff(spans[leaves.start : leaves.stop]).ravel() + dimension
    groups = (np.cumsum(row_counts) - row_counts) * 4 * LEAF // (paging.max_bytes // 3)
    for first, count in zip(
        *np.unique(groups, return_index=True, return_counts=True)[1:], strict=True
    ):
        group = leaves[first : first + count]
        group_spans = spans[group.start : group.stop]
        panels = allocate_leaf_rows(count * dimension).reshape(count, -1)
        for leaf, panel in zip(group, panels, strict=True):
            transpose_leaf(points[leaf * LEAF :], panel)
        squares = allocate_leaf_rows(np.diff(group_spans).sum())
        for start in range(0, len(points), window_size):
            paging.release_pages()
            _fill_window(points, start, start + window_size, partners, group_spans, panels, squares)
        yield group, squares


@kernel(allocates=False)
def _fill_window(
    points: np.ndarray,
    start_node: int,
    stop_node: int,
    partners: np.ndarray,
    spans: np.ndarray,
    panels: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Write each leaf's squared distances to its partners from `start_node` to `stop_node`."""
    offset = 0
    for leaf in range(len(spans)):
        nodes = partners[spans[leaf, 0] : spans[leaf, 1]]
        start, stop = np.searchsorted(nodes, start_node), np.searchsorted(nodes, stop_node)
        out = squares[(offset + start) * LEAF :]
        compute_squared_distances(points, panels[leaf], nodes[start:stop], out)
        offset += len(nodes)
