"""Force2Vec: a force-directed layout in any number of dimensions."""

from functools import partial
from itertools import pairwise
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.optimization.base import GradientEmbedder
from graphscore.embedders.optimization.gradient_descent import (
    EpochCount,
    GradientDescent,
    LearningRate,
    Schedule,
    estimate_cache_penalty,
)
from graphscore.embedders.optimization.lane_sums import store_four_sums
from graphscore.embedders.skipgram.training import NegativeCount
from graphscore.embedders.walks.walker import create_uniform_walker
from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.random import create_random_state, draw_below
from graphscore.kernels.rows import draw_padded_uniform, prefetch_row
from graphscore.kernels.simd import (
    WIDTH,
    Lanes,
    clamp_max,
    clamp_min,
    fma,
    load,
    select_less,
    sigmoid,
    splat,
    sqrt,
    store,
    sum_lanes,
)
from graphscore.kernels.threads import map_blocks

_WALK_STEPS = 5
_MAX_REPULSION = 5.0
_NEGATIVE_POOL_SIZE = 256
"""The number of random nodes from which an epoch draws negatives, so that they stay in cache."""
_PREFETCH_DISTANCE = 12
_MAX_CACHED_SIZE = 2**18
"""The rows of a table with more elements are prefetched."""
_LANE_INDICES = np.arange(WIDTH, dtype=np.float32)


class Force2Vec(GradientEmbedder):
    """Force-directed graph embedding (Rahman, Sujon and Azad, ICDM 2020).

    Updates one node at a time by gradient descent on −Σ log sim(u, v) over its neighbors
    − Σ log(1 − sim(u, k)) over uniform negatives, where sim is 1 / (1 + ‖z_u − z_v‖²) or
    σ(z_u·z_v). Ignores edge weights and directions.

    Time is O((m + n·negatives)·d) per epoch, and memory is O(nd).

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> Force2Vec().embed(load_karate(), 2).shape
    (34, 2)
    """

    name: ClassVar[str] = "force2vec"
    uses_weights: ClassVar[bool] = False
    uses_direction: ClassVar[bool] = False
    search_space: ClassVar[SearchSpace] = {
        "similarity": ["t_distribution", "sigmoid", "random_walk"],
        "negatives": Interval(1, 40, log=True),
        "learning_rate": Interval(0.02, 0.3, log=True),
    }
    # Repulsion moves isolated nodes and small components outward throughout training.
    max_coordinate: ClassVar[float] = 1e4

    similarity: Literal["t_distribution", "sigmoid", "random_walk"] = "t_distribution"
    """The function sim. "random_walk" is the sigmoid, with a new five-step walk as neighbors."""
    epochs: EpochCount = 400
    """The number of updates per node."""
    negatives: NegativeCount | None = None
    """The number of negative samples per update.

    The default is 1 for "sigmoid" and "random_walk". For "t_distribution" it is the mean degree
    clipped to [5, 100], so that the layout of a dense graph does not collapse.
    """
    learning_rate: LearningRate = 0.1
    """The initial learning rate."""
    schedule: Schedule = "linear"
    """Whether the learning rate decays linearly to zero or is constant."""
    initial_range: Annotated[float, Field(gt=0, le=10)] = 0.01
    """Initial coordinates are uniform in ±`initial_range`."""

    def _get_negative_count(self, n_nodes: int, n_edges: int) -> int:
        if self.similarity != "t_distribution":
            return self.negatives or 1
        return self.negatives or min(max(round(2 * n_edges / n_nodes), 5), 100)

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time in seconds."""
        n_arcs = (_WALK_STEPS + 1) * n_nodes if self.similarity == "random_walk" else 2 * n_edges
        n_forces = n_arcs + n_nodes * (self._get_negative_count(n_nodes, n_edges) + 4)
        cache_penalty = estimate_cache_penalty(n_nodes, dimension)
        return self.epochs * (3e-5 + n_forces * (3e-9 + 2.5e-11 * dimension) * cache_penalty)

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory in bytes, excluding the graph."""
        return n_nodes * (8.0 * (dimension + 16) + 100) + 32 * n_edges

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train one vector of `dimension` coordinates per node of `graph`."""
        rng, state = np.random.default_rng(seed), create_random_state(seed)
        bound = self.initial_range
        vectors = draw_padded_uniform(graph.n_nodes, dimension, -bound, bound, rng)
        offsets, targets, _ = graph.arcs
        degrees = np.diff(offsets)
        starts, counts = offsets[:-1], degrees
        if self.similarity == "random_walk":
            walker = create_uniform_walker(graph)
            paths = np.empty((graph.n_nodes, 1 + _WALK_STEPS), np.int32)
            paths[:, 0] = np.arange(graph.n_nodes)
            starts, counts = np.arange(1, paths.size, paths.shape[1]), _WALK_STEPS * (degrees > 0)
            targets = paths.ravel()
        negatives = self._get_negative_count(graph.n_nodes, graph.n_edges)
        use_distance = self.similarity == "t_distribution"
        capacity = int(counts.max()) + negatives + WIDTH
        n_blocks = min(threads, 1 + graph.n_nodes // 2000)
        bounds = np.linspace(0, graph.n_nodes, n_blocks + 1).astype(int).tolist()
        blocks = [
            (
                *span,
                np.zeros(capacity, np.int64),
                np.zeros(capacity, np.float32),
                create_random_state(seed, span[0]),
            )
            for span in pairwise(bounds)
        ]
        update_all = partial(
            _update_nodes, vectors, starts, counts, targets, use_distance, negatives
        )
        descent = GradientDescent(self.learning_rate, self.schedule, seed)
        for epoch in range(self.epochs):
            if self.similarity == "random_walk":
                walker(paths, state)
            pool = rng.choice(graph.n_nodes, min(graph.n_nodes, _NEGATIVE_POOL_SIZE), replace=False)
            update = partial(update_all, pool, descent.get_learning_rate(epoch / self.epochs))
            map_blocks(lambda block, update=update: update(*block), blocks, n_blocks)  # type: ignore[misc]
        return vectors[:, :dimension]


@kernel(allocates=False)
def _update_nodes(
    vectors: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    targets: np.ndarray,
    use_distance: bool,
    negatives: int,
    pool: np.ndarray,
    rate: float,
    first: int,
    last: int,
    row_offsets: np.ndarray,
    factors: np.ndarray,
    state: np.ndarray,
) -> None:
    """Update each node in [first, last) once. `row_offsets` and `factors` are scratch buffers."""
    width = vectors.shape[1]
    for node in range(first, last):
        start, n_neighbors = starts[node], counts[node]
        for slot in range(n_neighbors):
            row_offsets[np.uint64(slot)] = targets[np.uint64(start + slot)] * width
        if vectors.size > _MAX_CACHED_SIZE:
            for arc in range(start, start + n_neighbors):
                prefetched_arc = np.uint64(min(arc + _PREFETCH_DISTANCE, len(targets) - 1))
                prefetch_row(vectors, max(targets[prefetched_arc], 0))
        count = n_neighbors
        for _ in range(negatives):
            negative = pool[np.uint64(draw_below(state, len(pool)))]
            row_offsets[np.uint64(count)] = negative * width
            count += negative != node
        _compute_pair_values(vectors, node * width, row_offsets, count, use_distance, factors)
        if use_distance:
            step, decay = _compute_t_factors(factors, n_neighbors, count, rate)
        else:
            _compute_sigmoid_factors(factors, n_neighbors, count)
            step, decay = rate, 1.0
        _apply_forces(vectors, node * width, row_offsets, count, factors, step, decay)


@inline
def _compute_pair_values(
    vectors: np.ndarray,
    node_offset: int,
    row_offsets: np.ndarray,
    count: int,
    use_distance: bool,
    out: np.ndarray,
) -> None:
    """Compute squared distances or dot products from one row to `count` rows, four at a time."""
    for slot in range(0, count, 4):
        first, second = row_offsets[np.uint64(slot)], row_offsets[np.uint64(slot + 1)]
        third, fourth = row_offsets[np.uint64(slot + 2)], row_offsets[np.uint64(slot + 3)]
        a = b = c = d = splat(0.0)
        for column in range(0, vectors.shape[1], WIDTH):
            z = load(vectors, node_offset + column)
            a = _add_pair_terms(a, load(vectors, first + column), z, use_distance)
            b = _add_pair_terms(b, load(vectors, second + column), z, use_distance)
            c = _add_pair_terms(c, load(vectors, third + column), z, use_distance)
            d = _add_pair_terms(d, load(vectors, fourth + column), z, use_distance)
        store_four_sums(out, slot, a, b, c, d)


@inline
def _add_pair_terms(sums: Lanes, row: Lanes, z: Lanes, use_distance: bool) -> Lanes:
    return fma(row - z, row - z, sums) if use_distance else fma(row, z, sums)


@inline
def _compute_t_factors(
    factors: np.ndarray, n_neighbors: int, count: int, rate: float
) -> tuple[float, float]:
    """Convert squared distances to coefficients of z_other − z; return (step, decay)."""
    attractions = forces = splat(0.0)
    for start in range(0, count, WIDTH):
        lanes, squares = load(_LANE_INDICES, 0) + start, load(factors, start)
        attraction = 2.0 / (1.0 + squares)
        # Clamp the repulsion, which diverges as the distance approaches zero.
        repulsion = clamp_max(attraction / clamp_min(squares, 1e-6), _MAX_REPULSION / sqrt(squares))
        force = select_less(
            lanes, n_neighbors, attraction, select_less(lanes, count, 0.0 - repulsion, 0.0)
        )
        store(factors, start, force)
        attractions = attractions + select_less(lanes, n_neighbors, attraction, 0.0)
        forces = forces + force
    # Limit the step, so that a hub does not overshoot the mean of its neighbors.
    step = rate / max(1.0, rate * sum_lanes(attractions))
    return step, 1.0 - step * sum_lanes(forces)


@inline
def _compute_sigmoid_factors(factors: np.ndarray, n_neighbors: int, count: int) -> None:
    """Convert dot products to coefficients of z_other."""
    for start in range(0, count, WIDTH):
        lanes, similarity = load(_LANE_INDICES, 0) + start, sigmoid(load(factors, start))
        repulsion = select_less(lanes, count, 0.0 - similarity, 0.0)
        attraction = (1.0 - similarity) / (n_neighbors + 1)
        store(factors, start, select_less(lanes, n_neighbors, attraction, repulsion))


@inline
def _apply_forces(
    vectors: np.ndarray,
    node_offset: int,
    row_offsets: np.ndarray,
    count: int,
    factors: np.ndarray,
    step: float,
    decay: float,
) -> None:
    """Set z = decay·z + step·Σ factor·z_other, unrolled by four `Lanes` where the width allows."""
    width = vectors.shape[1]
    unrolled_width = width - width % (4 * WIDTH)
    for column in range(0, unrolled_width, 4 * WIDTH):
        a = b = c = d = splat(0.0)
        for slot in range(count):
            factor, offset = factors[np.uint64(slot)], row_offsets[np.uint64(slot)] + column
            a = fma(factor, load(vectors, offset), a)
            b = fma(factor, load(vectors, offset + WIDTH), b)
            c = fma(factor, load(vectors, offset + 2 * WIDTH), c)
            d = fma(factor, load(vectors, offset + 3 * WIDTH), d)
        _update_lanes(vectors, node_offset + column, decay, step * a)
        _update_lanes(vectors, node_offset + column + WIDTH, decay, step * b)
        _update_lanes(vectors, node_offset + column + 2 * WIDTH, decay, step * c)
        _update_lanes(vectors, node_offset + column + 3 * WIDTH, decay, step * d)
    if unrolled_width + 2 * WIDTH <= width:
        a = b = splat(0.0)
        for slot in range(count):
            factor = factors[np.uint64(slot)]
            offset = row_offsets[np.uint64(slot)] + unrolled_width
            a = fma(factor, load(vectors, offset), a)
            b = fma(factor, load(vectors, offset + WIDTH), b)
        _update_lanes(vectors, node_offset + unrolled_width, decay, step * a)
        _update_lanes(vectors, node_offset + unrolled_width + WIDTH, decay, step * b)
    for column in range(width - width % (2 * WIDTH), width, WIDTH):
        a = splat(0.0)
        for slot in range(count):
            factor, offset = factors[np.uint64(slot)], row_offsets[np.uint64(slot)] + column
            a = fma(factor, load(vectors, offset), a)
        _update_lanes(vectors, node_offset + column, decay, step * a)


@inline
def _update_lanes(vectors: np.ndarray, offset: int, decay: float, delta: Lanes) -> None:
    store(vectors, offset, fma(decay, load(vectors, offset), delta))
