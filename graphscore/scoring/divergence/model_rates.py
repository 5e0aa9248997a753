"""Sampling rates of partners, in proportion to their weight under an approximate model.

Most of the weight between a community and a distant one is on a few of the latter's nodes, which
neither their degrees nor their regions identify. Each community is therefore split into *groups*
of nearby nodes, and every node's weight with a group is approximated from the group's mean and
variance.
"""

import itertools
from typing import NamedTuple

import numpy as np

from graphscore.kernels.jit import kernel
from graphscore.kernels.simd import WIDTH, load, splat, sqrt, store, sum_lanes
from graphscore.kernels.threads import map_blocks
from graphscore.scoring.divergence.distances import (
    LEAF,
    allocate_leaf_rows,
    compute_log2_one_minus,
    compute_squared_distances,
    transpose_leaf,
)
from graphscore.scoring.divergence.pair_kernels import compute_power
from graphscore.scoring.divergence.pairs import Model

FIXED_RATE = 0.7
"""A node with more expected draws than this is a fixed partner instead."""
GROUPS_PER_BATCH = 48
_SPLIT_COUNT = 1024
"""A group has at most the node count divided by this number."""
_MIN_GROUP_SIZE = LEAF // 2
_INSIDE_FRACTION = 0.25
"""The fraction of the draws that is from the group's own community."""
_LEAVES_PER_TASK = 512


class GroupRates(NamedTuple):
    """The rates of consecutive groups: node j has `values[g, j] · scales[g]` expected draws."""

    bounds: np.ndarray
    """The first node of each group, and the end of the last."""
    values: np.ndarray
    scales: np.ndarray
    cumulative_values: np.ndarray
    """The sum of `values` before each leaf, and the total."""
    fixed_partners: list[np.ndarray]
    phases: np.ndarray
    """Two random values per group, from which the phases of its leaves' halves follow."""

    def get_phases(self, group: int, leaf: int) -> np.ndarray:
        """Return the phases of a leaf's halves.

        They are evenly spaced over the group's leaves, which together draw one systematic sample.
        """
        start, stop = self.bounds[group : group + 2].tolist()
        return (self.phases[group] + leaf / (-(-stop // LEAF) - start // LEAF)) % 1


NO_GROUP_RATES = GroupRates(
    np.zeros(1, int), np.empty((0, 0), np.float32), np.empty(0), np.empty((0, 0)), [], np.empty(0)
)


class ModelRates:
    """The rates of all groups under `model`, for `draw_count` partners per leaf."""

    def __init__(
        self,
        points: np.ndarray,
        max_distance: float,
        codes: np.ndarray,
        model: Model,
        draw_count: int,
        rng: np.random.Generator,
    ) -> None:
        self._points, self._max_distance, self._codes = points, max_distance, codes
        self._alpha, self._draw_count = model.alpha, draw_count
        log_t = np.logaddexp2.reduce(model.log_t, axis=0).astype(np.float32)
        self._log_t = np.pad(log_t, (0, -len(codes) % LEAF))
        self.bounds = _split_into_groups(codes)
        self._phases = rng.random((len(self.bounds) - 1, 2))
        self._buffer = np.empty((0, len(self._log_t)), np.float32)

    def compute(self, start: int, stop: int, threads: int) -> GroupRates:
        """Compute the rates of the groups of a range of nodes. The next call overwrites them."""
        first, last = np.searchsorted(self.bounds, (start, stop - 1), side="right") - 1
        bounds = self.bounds[first : last + 2]
        groups = [slice(*pair) for pair in itertools.pairwise(bounds)]
        if len(self._buffer) < len(groups):
            self._buffer = np.empty((max(len(groups), GROUPS_PER_BATCH), len(self._log_t)), "f4")
        values, leaf_count = self._buffer[: len(groups)], len(self._log_t) // LEAF
        sums = np.zeros((len(groups), leaf_count + 1))
        samples = [
            self._points[group][:: (group.stop - group.start) // 256 + 1] for group in groups
        ]
        centers = np.array([sample.mean(axis=0) for sample in samples], self._points.dtype)
        variances = np.array([sample.var(axis=0).sum() for sample in samples], np.float32)
        exponents = np.array([np.median(self._log_t[group]) for group in groups])

        def compute_weights(first_leaf: int) -> None:
            _compute_group_weights(
                self._points, self._max_distance, self._alpha, self._log_t,
                centers, variances, exponents, np.arange(len(groups), dtype=np.int32),
                first_leaf, min(first_leaf + _LEAVES_PER_TASK, leaf_count), values, sums,
                allocate_leaf_rows(self._points.shape[1]), allocate_leaf_rows(len(groups)),
            )  # fmt: skip

        map_blocks(compute_weights, range(0, leaf_count, _LEAVES_PER_TASK), threads)
        values[:, len(self._codes) :] = 0
        sums[:, -1] = values[:, -LEAF:].sum(axis=1)
        scales, fixed_partners = zip(
            *map(self._normalize_weights, groups, values, sums[:, 1:], strict=True), strict=True
        )
        cumulative_values = np.cumsum(sums, axis=1, out=sums)
        phases = self._phases[first : last + 1]
        return GroupRates(
            bounds, values, np.array(scales), cumulative_values, [*fixed_partners], phases
        )

    def find_leaf_groups(self) -> np.ndarray:
        """Return, for each leaf, the first leaf of the group that has its middle node."""
        middles = np.minimum(np.arange(LEAF // 2, len(self._log_t), LEAF), len(self._codes) - 1)
        groups = np.searchsorted(self.bounds, middles, side="right")
        return np.searchsorted(groups, groups)

    def _normalize_weights(
        self, group: slice, values: np.ndarray, sums: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Divide the draws between the own community and the others; update `values` and `sums`."""
        draw_count = self._draw_count * min(1, (group.stop - group.start) / (2 * LEAF))
        start = int(np.searchsorted(self._codes, self._codes[group.start]))
        stop = int(np.searchsorted(self._codes, self._codes[group.stop - 1], side="right"))
        by_leaf, own_leaves = values.reshape(-1, LEAF), slice(start // LEAF, -(-stop // LEAF))
        inside = by_leaf[own_leaves].copy()
        values[start:stop] = 0
        inside -= by_leaf[own_leaves]
        sums[own_leaves] = by_leaf[own_leaves].sum(axis=1)
        inside_scale, inside_nodes = _extract_fixed_partners(
            inside, inside.sum(axis=1, dtype=float), _INSIDE_FRACTION * draw_count
        )
        scale, outside_nodes = _extract_fixed_partners(
            by_leaf, sums, (1 - _INSIDE_FRACTION) * draw_count
        )
        by_leaf[own_leaves] += inside * np.float64(inside_scale / scale)
        sums[own_leaves] = by_leaf[own_leaves].sum(axis=1)
        return scale, np.append(inside_nodes + own_leaves.start * LEAF, outside_nodes)


def _split_into_groups(codes: np.ndarray) -> np.ndarray:
    """Return the bounds of the groups. Very small communities share one."""
    max_size, bounds = max(len(codes) // _SPLIT_COUNT, 4 * LEAF), [0]
    for stop in np.cumsum(np.bincount(codes)).tolist():
        start = bounds[-1]
        if stop - start >= _MIN_GROUP_SIZE or stop == len(codes):
            splits = np.linspace(start, stop, -(-(stop - start) // max_size) + 1)[1:-1]
            bounds += [*(np.rint(splits / LEAF).astype(int) * LEAF).tolist(), stop]
    return np.array(bounds)


def _extract_fixed_partners(
    values: np.ndarray, sums: np.ndarray, draw_count: float
) -> tuple[float, np.ndarray]:
    """Zero the `values` whose rates exceed `FIXED_RATE`; return the others' scale, and the indices.

    `values` has a row for each leaf, and `sums` its row sums.
    """
    indices, remaining_count = np.empty(0, np.intp), draw_count
    for _ in range(6):
        threshold = FIXED_RATE * sums.sum() / remaining_count
        leaves = np.flatnonzero(sums > threshold)
        rows, lanes = np.nonzero(values[leaves] > threshold)
        values[leaves[rows], lanes] = 0
        sums[leaves] = values[leaves].sum(axis=1)
        indices = np.append(indices, leaves[rows] * LEAF + lanes)
        remaining_count = draw_count - len(indices)
        if len(rows) < 0.05 * draw_count or remaining_count < 0.25 * draw_count:
            break
    return max(remaining_count, 0.25 * draw_count) / (sums.sum() or 1.0), indices


@kernel(allocates=False)
def _compute_group_weights(
    points: np.ndarray,
    max_distance: float,
    alpha: float,
    log_t: np.ndarray,
    centers: np.ndarray,
    variances: np.ndarray,
    exponents: np.ndarray,
    groups: np.ndarray,
    first_leaf: int,
    stop_leaf: int,
    values: np.ndarray,
    sums: np.ndarray,
    panel: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Write each node's weight at its root mean square distance from each group, and leaf sums."""
    inverse, alpha_lanes = splat(1 / max_distance), splat(alpha)
    for leaf in range(first_leaf, stop_leaf):
        transpose_leaf(points[leaf * LEAF :], panel)
        compute_squared_distances(centers, panel, groups, squares)
        for group in range(len(groups)):
            total = splat(0.0)
            for offset in range(0, LEAF, WIDTH):
                node = leaf * LEAF + offset
                distances = sqrt(load(squares, group * LEAF + offset) + variances[group])
                logs = compute_log2_one_minus(distances * inverse)
                weights = compute_power(alpha_lanes, logs, load(log_t, node) + exponents[group])
                store(values, group * values.shape[1] + node, weights)
                total += weights
            sums[group, leaf + 1] = sum_lanes(total)
