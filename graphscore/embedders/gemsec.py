"""GEMSEC: skip-gram that learns cluster centers jointly with the node vectors."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.skipgram.training import SkipGram, WindowSize, initialize_vectors
from graphscore.embedders.walks.sequences import WalkSequence
from graphscore.embedders.walks.walker import create_uniform_walker
from graphscore.errors import ParameterError
from graphscore.graphs.community.ecg import run_louvain
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_arrays import create_community_series
from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.random import draw_below
from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.kernels.simd import WIDTH, fma, load, splat, store, sum_lanes
from graphscore.linalg.kmeans import fit_kmeans
from graphscore.parameters import Integer, NonNegative, Positive

_WARMUP_FRACTION = 0.4
"""The fraction of training before centers are initialized. At 0, most clusters would stay empty."""
_MAX_AUTO_CLUSTERS = 32
_SAMPLES_PER_CLUSTER = 50
_RESTART_COUNT = 5
_STRIDE = 4
"""The cluster and smoothness terms use one in this many positions, weighted by the same factor."""


class GEMSEC(SkipGram):
    """GEMSEC (Rozemberczki, Davies, Sarkar and Sutton, 2019). Ignores weights and directions.

    Adds two terms to the mean skip-gram loss of a visit to u: the cluster term
    γ · min_c ‖z_u − μ_c‖, and the smoothness term λ · J(u, v) · ‖z_u − z_v‖ for a step to a
    neighbor v, where J is the Jaccard index of their neighborhoods. Both terms start after 40% of
    training, with centers μ initialized by k-means, and γ then grows geometrically.

    Time is O(n · walks · length · (window + clusters) · dimension).

    Examples
    --------
    >>> triangles = Graph.from_edges([(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3)])
    >>> GEMSEC().embed(triangles, dimension=8).shape
    (6, 8)
    """

    name = "gemsec"
    version = 2
    uses_weights = False
    uses_direction = False
    search_space: ClassVar[SearchSpace] = {
        "window": Interval(2, 10),
        "gamma": Interval(0.005, 0.2, log=True),
        "final_gamma": Interval(0.02, 1.0, log=True),
    }
    min_batches = 64

    window: WindowSize = 5
    """The maximum distance along a walk between a node and its context."""
    clusters: Annotated[Integer, Field(ge=1, le=1000)] | Literal["auto"] = "auto"
    """The cluster count; some may be empty. "auto" is Louvain's community count, at most 32."""
    gamma: Positive = 0.1
    """The initial weight γ of the cluster term."""
    final_gamma: Positive = 0.5
    """The final weight γ of the cluster term."""
    smoothness: NonNegative = 0.0625
    """The weight λ of the smoothness term, for adjacent nodes with common neighbors."""

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train one vector of `dimension` coordinates per node of `graph`."""
        return self._fit(graph, dimension, seed, threads)[0][:, :dimension]

    def communities(
        self, graph: Graph, dimension: int = 16, seed: int = 0, threads: int = 1
    ) -> pd.Series:
        """Train the model and assign each node to its nearest cluster center.

        The training run is the one that `embed` performs with the same arguments.

        Parameters
        ----------
        graph : Graph
            The graph to cluster.
        dimension : int, default 16
            The number of coordinates per vector.
        seed : int, default 0
            The random seed. With `threads=1`, it determines the result.
        threads : int, default 1
            The number of training threads.

        Returns
        -------
        pandas.Series
            Community labels indexed by node id, numbered from 0 in order of first appearance.

        Raises
        ------
        ParameterError
            If `clusters` exceeds the number of nodes with edges, or an argument is out of range.
        InputError
            If `graph` has no edges.

        Examples
        --------
        >>> triangles = Graph.from_edges([(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3)])
        >>> GEMSEC(clusters=2).communities(triangles).tolist()
        [0, 0, 0, 1, 1, 1]
        """
        vectors, centers = self._fit(*self.validate_arguments(graph, dimension, seed, threads))
        nearest = np.empty(graph.n_nodes, np.int32)
        _assign_clusters(vectors, centers, nearest)
        return create_community_series(pd.factorize(nearest)[0].astype(np.int32), graph.nodes)

    def _fit(
        self, graph: Graph, dimension: int, seed: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        corpus = self.create_corpus(create_uniform_walker(graph), graph.n_nodes, seed)
        frequencies = corpus.estimate_frequencies()
        vectors = initialize_vectors(graph.n_nodes, dimension, seed)
        rng = np.random.default_rng([seed, 3])
        non_isolated = rng.permutation(np.flatnonzero(np.diff(graph.arcs.offsets)))
        n_clusters = self.clusters
        if n_clusters == "auto":
            labels = run_louvain(graph, seed)[non_isolated]
            n_clusters = min(len(np.unique(labels)), _MAX_AUTO_CLUSTERS)
        if n_clusters > len(non_isolated):
            raise ParameterError(
                f"gemsec: clusters={n_clusters} exceeds the {len(non_isolated)} nodes with edges"
            )
        sample = non_isolated[: _SAMPLES_PER_CLUSTER * n_clusters]
        jaccard = compute_jaccard_indices(graph)
        learning_rate = self.compute_learning_rate(graph)
        cluster_loss = _ClusterLoss(self, graph, jaccard, n_clusters, sample, learning_rate, seed)
        losses = [*self.create_losses(frequencies, dimension), cluster_loss]
        self.optimize_vectors(vectors, corpus, frequencies, losses, learning_rate, threads)
        self.check_divergence(vectors)
        return vectors, cluster_loss.get_centers(vectors)

    def estimate_tiles_per_step(self, n_nodes: int) -> float:
        """Estimate the number of tiles trained per walk step."""
        clusters = _MAX_AUTO_CLUSTERS / 2 if self.clusters == "auto" else self.clusters
        return super().estimate_tiles_per_step(n_nodes) + 0.2 + clusters / 40


@dataclass
class _ClusterLoss:
    """The cluster and smoothness terms of the loss."""

    embedder: GEMSEC
    graph: Graph
    jaccard: np.ndarray
    n_clusters: int
    sample: np.ndarray
    learning_rate: float
    seed: int
    _centers: np.ndarray | None = None

    def get_centers(self, vectors: np.ndarray) -> np.ndarray:
        """Return the cluster centers, initializing them by k-means on the first call."""
        if self._centers is None:
            mean = vectors[self.sample].mean(axis=0)
            points, rng = vectors[self.sample] - mean, np.random.default_rng([self.seed, 4])
            fits = (fit_kmeans(points, self.n_clusters, rng) for _ in range(_RESTART_COUNT))
            best = min(fits, key=lambda fit: np.square(points - fit.centers[fit.labels]).sum())
            centers = allocate_padded_zeros(*best.centers.shape)
            centers[:] = best.centers + mean
            self._centers = centers
        return self._centers

    def train(
        self,
        inputs: np.ndarray,
        sequence: WalkSequence,
        rate: float,
        end_rate: float,
        state: np.ndarray,
    ) -> None:
        embedder, (offsets, targets, _) = self.embedder, self.graph.arcs
        progress = (1 - rate / self.learning_rate - _WARMUP_FRACTION) / (1 - _WARMUP_FRACTION)
        if progress >= 0:
            gamma = embedder.gamma ** (1 - progress) * embedder.final_gamma**progress
            step = _STRIDE * (rate + end_rate) / 2
            steps = step * gamma, step * embedder.smoothness
            centers = self.get_centers(inputs)
            _train_clusters(
                inputs, centers, sequence, offsets, targets, self.jaccard, *steps, state
            )


def compute_jaccard_indices(graph: Graph) -> np.ndarray:
    """Compute, for each arc, the Jaccard index of its endpoints' neighborhoods."""
    offsets, targets, _ = graph.arcs
    indices = np.empty(len(targets), np.float32)
    _fill_jaccard(offsets, targets, np.full(graph.n_nodes, -1), indices)
    return indices


@kernel(allocates=False)
def _fill_jaccard(
    offsets: np.ndarray, targets: np.ndarray, markers: np.ndarray, indices: np.ndarray
) -> None:
    for node in range(len(markers)):
        degree = offsets[node + 1] - offsets[node]
        for arc in range(offsets[node], offsets[node + 1]):
            markers[targets[arc]] = node
        for arc in range(offsets[node], offsets[node + 1]):
            start, stop = offsets[targets[arc]], offsets[targets[arc] + 1]
            # Scan only the shorter adjacency list, so that a hub costs O(degree).
            if stop - start <= degree:
                n_common, reverse = 0, start
                for neighbor_arc in range(start, stop):
                    n_common += markers[targets[neighbor_arc]] == node
                    reverse += targets[neighbor_arc] < node
                indices[arc] = indices[reverse] = n_common / (degree + stop - start - n_common)


@inline
def _compute_squared_distance(
    left: np.ndarray, left_row: int, right: np.ndarray, right_row: int
) -> float:
    width, sums = left.shape[1], splat(0.0)
    for offset in range(0, width, WIDTH):
        difference = load(left, left_row * width + offset) - load(right, right_row * width + offset)
        sums = fma(difference, difference, sums)
    return sum_lanes(sums)


@inline
def _find_nearest_center(vectors: np.ndarray, node: int, centers: np.ndarray) -> int:
    best, min_distance = 0, np.inf
    for center in range(len(centers)):
        distance = _compute_squared_distance(vectors, node, centers, center)
        best, min_distance = (center, distance) if distance < min_distance else (best, min_distance)
    return best


@inline
def _reduce_distance(
    left: np.ndarray, left_row: int, right: np.ndarray, right_row: int, step: float
) -> None:
    """Take a gradient step on the distance between two rows, clipped at their midpoint."""
    width = left.shape[1]
    distance = np.sqrt(_compute_squared_distance(left, left_row, right, right_row))
    fraction = step / distance if 2 * step < distance else 0.5
    for offset in range(0, width, WIDTH):
        left_offset, right_offset = left_row * width + offset, right_row * width + offset
        delta = (load(right, right_offset) - load(left, left_offset)) * fraction
        store(left, left_offset, load(left, left_offset) + delta)
        store(right, right_offset, load(right, right_offset) - delta)


@kernel(allocates=False)
def _train_clusters(
    vectors: np.ndarray,
    centers: np.ndarray,
    sequence: WalkSequence,
    offsets: np.ndarray,
    targets: np.ndarray,
    jaccard: np.ndarray,
    cluster_step: float,
    smoothing_step: float,
    state: np.ndarray,
) -> None:
    nodes, _, weights, size = sequence
    for first in range(0, size, _STRIDE):
        position = first + draw_below(state, _STRIDE)
        if position < size:
            node = nodes[position]
            center = _find_nearest_center(vectors, node, centers)
            _reduce_distance(vectors, node, centers, center, cluster_step * weights[position])
            arc = offsets[node] + draw_below(state, offsets[node + 1] - offsets[node])
            if jaccard[arc] > 0:
                step = smoothing_step * weights[position] * jaccard[arc]
                _reduce_distance(vectors, node, vectors, targets[arc], step)


@kernel(allocates=False)
def _assign_clusters(vectors: np.ndarray, centers: np.ndarray, nearest: np.ndarray) -> None:
    for node in range(len(nearest)):
        nearest[node] = _find_nearest_center(vectors, node, centers)
