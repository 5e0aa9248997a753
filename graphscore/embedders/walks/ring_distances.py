"""Structural distances of struc2vec. Ring k of a node is the set of nodes k hops from it."""

from typing import NamedTuple

import numpy as np

from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import kernel
from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.kernels.simd import WIDTH, clamp_max, clamp_min, fma, load, splat, store
from graphscore.kernels.threads import map_blocks

_BLOCK_SIZE = 256


class Rings(NamedTuple):
    """The sorted degrees of every ring. Ring k of node i starts at `bounds[i · layers + k]`."""

    bounds: np.ndarray  # int64
    degrees: np.ndarray  # float32
    counts: np.ndarray  # float32, 1 unless equal degrees are compressed


class RingFinder:
    """Finds the rings of an undirected graph by breadth-first search."""

    def __init__(self, graph: Graph) -> None:
        self._offsets, self._targets, _ = graph.arcs
        self._degrees, self._ranks = np.unique(np.diff(self._offsets), return_inverse=True)

    def count_degrees(self, nodes: np.ndarray, layers: int) -> np.ndarray:
        """Count each ring's nodes by degree; the shape is (nodes, layers, distinct degrees)."""
        histograms = np.zeros((len(nodes), layers, len(self._degrees)), np.int32)
        visited = np.zeros(len(self._ranks), np.bool_)
        queue = np.empty(len(self._ranks) + 1, np.int32)
        _fill_histograms(
            self._offsets, self._targets, self._ranks, nodes, visited, queue, histograms
        )
        return histograms

    def estimate_costs(
        self, nodes: np.ndarray, layers: int, compress: bool, n_partners: float
    ) -> np.ndarray:
        """Estimate the mean operation count to find and compare a node's first 1, 2, … rings."""
        steps = np.zeros(layers)
        for node in nodes:
            histogram = self.count_degrees(node[None], layers)[0]
            lengths = (histogram > 0 if compress else histogram).sum(axis=1, dtype=float)
            steps += lengths**2 * np.ceil(n_partners / WIDTH)
            steps[1:] += histogram[:-1] @ self._degrees
        return np.cumsum(steps) / len(nodes)

    def find_rings(self, layers: int, compress: bool, threads: int) -> Rings:
        """Find the first `layers` rings of every node; `compress` merges equal degrees."""

        def search_block(nodes: np.ndarray) -> tuple[np.ndarray, ...]:
            histograms = self.count_degrees(nodes, layers).reshape(len(nodes) * layers, -1)
            rings, ranks = np.nonzero(histograms)
            counts = histograms[rings, ranks]
            if not compress:
                rings, ranks = np.repeat(rings, counts), np.repeat(ranks, counts)
                counts = np.ones(len(rings))
            sizes = np.bincount(rings, minlength=len(histograms))
            return sizes, self._degrees[ranks].astype(np.float32), counts.astype(np.float32)

        blocks = map_blocks(search_block, _split_nodes(len(self._ranks)), threads)
        sizes, degrees, counts = map(np.concatenate, zip(*blocks, strict=True))
        return Rings(np.concatenate([[0], np.cumsum(sizes)]), degrees, counts)


def _split_nodes(n_nodes: int) -> list[np.ndarray]:
    return np.split(np.arange(n_nodes), range(_BLOCK_SIZE, n_nodes, _BLOCK_SIZE))


@kernel(allocates=False)
def _fill_histograms(
    offsets: np.ndarray,
    targets: np.ndarray,
    ranks: np.ndarray,
    nodes: np.ndarray,
    visited: np.ndarray,
    queue: np.ndarray,
    histograms: np.ndarray,
) -> None:
    for row in range(len(nodes)):
        queue[0], visited[nodes[row]] = nodes[row], True
        first, size = 0, 1
        for layer in range(histograms.shape[1]):
            last = size
            for index in range(first, last):
                node = queue[index]
                histograms[row, layer, ranks[node]] += 1
                if layer + 1 < histograms.shape[1]:
                    for arc in range(offsets[node], offsets[node + 1]):
                        neighbor = np.uint32(targets[arc])
                        queue[size] = neighbor
                        size += not visited[neighbor]
                        visited[neighbor] = True
            first = last
        for index in range(size):
            visited[queue[index]] = False


def compute_ring_distances(
    rings: Rings, offsets: np.ndarray, partners: np.ndarray, threads: int
) -> np.ndarray:
    """Compute f_k between each node and its `partners`, with shape (layers, pairs).

    The distance is infinite from the first layer in which either ring is empty.
    """
    n_nodes = len(offsets) - 1
    distances = np.empty(((len(rings.bounds) - 1) // n_nodes, len(partners)), np.float32)
    max_length = np.diff(rings.bounds).max()

    def compare_block(nodes: np.ndarray) -> None:
        degrees, counts, costs = (allocate_padded_zeros(max_length, WIDTH) for _ in range(3))
        _compute_dtw(rings, nodes, offsets, partners, degrees, counts, costs, distances)

    map_blocks(compare_block, _split_nodes(n_nodes), threads)
    return np.cumsum(distances, axis=0, out=distances)


@kernel(allocates=False)
def _compute_dtw(
    rings: Rings,
    nodes: np.ndarray,
    offsets: np.ndarray,
    partners: np.ndarray,
    partner_degrees: np.ndarray,
    partner_counts: np.ndarray,
    costs: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Run exact dynamic time warping of a node's ring against 16 others, one per SIMD lane."""
    bounds, degrees, counts = rings
    layers = len(distances)
    for node in nodes:
        for first in range(offsets[node], offsets[node + 1], WIDTH):
            n_lanes = min(WIDTH, offsets[node + 1] - first)
            for layer in range(layers):
                max_length = 0
                for lane in range(n_lanes):
                    ring = partners[first + lane] * layers + layer
                    max_length = max(max_length, bounds[ring + 1] - bounds[ring])
                    for index in range(bounds[ring + 1] - bounds[ring]):
                        partner_degrees[index, lane] = degrees[bounds[ring] + index] + 0.5
                        partner_counts[index, lane] = counts[bounds[ring] + index]
                for index in range(max_length):
                    store(costs, index * WIDTH, splat(np.inf))
                start, stop = bounds[node * layers + layer], bounds[node * layers + layer + 1]
                for entry in range(start, stop):
                    degree, count = splat(degrees[entry] + 0.5), splat(counts[entry])
                    left, diagonal = splat(np.inf), splat(0.0 if entry == start else np.inf)
                    for index in range(0, max_length * WIDTH, WIDTH):
                        partner_degree, above = load(partner_degrees, index), load(costs, index)
                        ratio = clamp_min(partner_degree, degree) / clamp_max(
                            partner_degree, degree
                        )
                        min_cost = clamp_max(left, clamp_max(above, diagonal))
                        left = fma(
                            ratio - 1.0, clamp_min(load(partner_counts, index), count), min_cost
                        )
                        store(costs, index, left)
                        diagonal = above
                for lane in range(n_lanes):
                    ring = partners[first + lane] * layers + layer
                    size = bounds[ring + 1] - bounds[ring]
                    distances[layer, first + lane] = costs[size - 1, lane] if size else np.inf
