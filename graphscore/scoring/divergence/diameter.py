"""The maximum distance between two points of an embedding."""

import math

import numpy as np

from graphscore.kernels.threads import map_blocks
from graphscore.scoring.divergence.distances import (
    CHUNK,
    LEAF,
    allocate_leaf_rows,
    compute_max_square,
)


def compute_diameter(points: np.ndarray, threads: int, max_leaves: int | None = None) -> float:
    """Compute the maximum distance, by decreasing radius and with triangle inequality pruning.

    With `max_leaves`, only pairs with an endpoint in that many outermost leaves are considered.
    """
    radii = np.sqrt(np.einsum("ij,ij->i", points, points, dtype=np.float32))
    order = np.argsort(-radii, stable=True).astype(np.int32)
    negated_radii = -radii[order].astype(float) * (1 + 1e-5)
    diameter = 0.0

    def search_leaf(start: int) -> float:
        partners = order[start : np.searchsorted(negated_radii, -diameter - negated_radii[start])]
        partners = np.sort(partners)  # sequential reads are faster
        leaf = points[order[start : start + LEAF]]
        panel, workspace = allocate_leaf_rows(points.shape[1]), allocate_leaf_rows(CHUNK)
        return compute_max_square(points, leaf, partners, panel, workspace)

    leaf_starts = range(0, len(points), LEAF)[:max_leaves]
    next_leaf = 0
    while next_leaf < len(leaf_starts) and -2 * negated_radii[leaf_starts[next_leaf]] > diameter:
        batch = leaf_starts[next_leaf : 4 * next_leaf + 1]
        squares = map_blocks(search_leaf, batch, min(threads, len(batch)))
        diameter = max(diameter, math.sqrt(max(squares)))
        next_leaf += len(batch)
    return diameter
