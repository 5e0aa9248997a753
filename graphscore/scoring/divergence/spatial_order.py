"""An order of the nodes in which consecutive nodes are close in the embedding."""

import itertools
import math

import numpy as np

from graphscore.kernels.jit import kernel
from graphscore.kernels.threads import map_blocks
from graphscore.scoring.divergence.distances import LEAF, compute_pair_distances, prefetch_point

_AXIS_SAMPLE_SIZE = 128
_MIN_REGION_LIMIT = 2048
_MIN_TASK_COUNT = 16


def compute_spatial_order(points: np.ndarray, codes: np.ndarray, threads: int) -> np.ndarray:
    """Order the nodes by recursive bisection along principal axes, with `codes` still sorted."""
    order = np.arange(len(points), dtype=np.int32)

    def bisect_range(bounds: tuple[int, int]) -> list[tuple[int, int]]:
        start, stop = bounds
        middle = round((start + stop) / (2 * LEAF)) * LEAF
        if not start < middle < stop:
            return []
        nodes, keys = order[start:stop], np.empty(stop - start, np.int64)
        workspace = np.empty((_AXIS_SAMPLE_SIZE + 2, points.shape[1]), np.float32)
        _compute_projection_keys(points, nodes, workspace, keys)
        keys.sort()
        nodes[:] = keys & 0xFFFFFFFF
        return [(start, middle), (middle, stop)]

    def bisect_recursively(ranges: list[tuple[int, int]]) -> None:
        while ranges:
            ranges += bisect_range(ranges.pop())

    ranges = list(itertools.pairwise(np.append(0, np.cumsum(np.bincount(codes))).tolist()))
    while 0 < len(ranges) < _MIN_TASK_COUNT:
        ranges = list(itertools.chain(*map_blocks(bisect_range, ranges, threads)))
    map_blocks(bisect_recursively, [[bounds] for bounds in ranges], threads)
    return order


@kernel(allocates=False, reorder=True)
def _compute_projection_keys(
    points: np.ndarray, nodes: np.ndarray, workspace: np.ndarray, keys: np.ndarray
) -> None:
    """Write sort keys: the projection on the principal axis in the high bits, the node in the low.

    The axis is from power iteration on a sample, normalized per point so that outliers do not
    dominate.
    """
    dimension, stride = points.shape[1], -(-len(nodes) // _AXIS_SAMPLE_SIZE)
    sample_size = -(-len(nodes) // stride)
    axis, total = workspace[-1], workspace[-2]
    total[:] = 0
    for row in range(sample_size):
        point = points[nodes[row * stride]]
        for column in range(dimension):
            total[column] += point[column]
    for row in range(sample_size):
        point, norm = points[nodes[row * stride]], np.float32(1e-30)
        for column in range(dimension):
            workspace[row, column] = point[column] - total[column] / np.float32(sample_size)
            norm += abs(workspace[row, column])
        for column in range(dimension):
            workspace[row, column] /= norm
    for column in range(dimension):
        axis[column] = workspace[0, column]
    for _ in range(4):
        total[:] = 0
        for row in range(sample_size):
            product = np.float32(0)
            for column in range(dimension):
                product += workspace[row, column] * axis[column]
            for column in range(dimension):
                total[column] += product * workspace[row, column]
        norm = np.float32(1e-30)
        for column in range(dimension):
            norm += abs(total[column])
        for column in range(dimension):
            axis[column] = total[column] / norm
    for index in range(len(nodes)):
        prefetch_point(points, nodes[min(index + 8, len(nodes) - 1)])
        point, product = points[nodes[index]], np.float32(0)
        for column in range(dimension):
            product += point[column] * axis[column]
        # The bits of a nonnegative float are ordered like its value.
        magnitude = np.int64(np.float32(abs(product)).view(np.int32))
        keys[index] = ((magnitude if product > 0 else -magnitude) << 32) + nodes[index]


class Regions:
    """Ranges of whole leaves of `points[order]`, compared by the distance of their centers.

    Their number grows as the square root of the node count, so comparing all takes linear time.
    """

    def __init__(self, points: np.ndarray, order: np.ndarray) -> None:
        max_count = max(_MIN_REGION_LIMIT, 2.5 * math.sqrt(len(order)))
        self.span = LEAF * math.ceil(len(order) / LEAF / max_count)
        self.bounds = np.append(np.arange(0, len(order), self.span), len(order))
        regions = np.split(order, self.bounds[1:-1])
        self._centers = np.array([points[nodes].mean(0, np.float32) for nodes in regions])

    def __len__(self) -> int:
        return len(self._centers)

    def sort_by_distance(self, region: int) -> np.ndarray:
        """Return all regions by increasing distance from `region`."""
        pairs = np.empty((2, len(self)), np.int32)
        pairs[0], pairs[1] = region, np.arange(len(self))
        distances = np.empty(len(self), np.float32)
        compute_pair_distances(self._centers, pairs, distances)
        return np.sort(distances.view(np.int32).astype(np.int64) << 32 | pairs[1]) & 0xFFFFFFFF

    def get_nodes(self, regions: np.ndarray) -> np.ndarray:
        """Return the indices in the order of the nodes of `regions`."""
        nodes = (self.bounds[regions, None] + np.arange(self.span)).ravel()
        return nodes[nodes < self.bounds[-1]]

    def get_leaves(self, region: int) -> list[tuple[int, int]]:
        """Return the start and stop index of each leaf of `region`."""
        start, stop = self.bounds[region : region + 2].tolist()
        return [(first, min(first + LEAF, stop)) for first in range(start, stop, LEAF)]
