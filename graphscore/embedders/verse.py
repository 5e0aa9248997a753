"""VERSE: node vectors whose softmax approximates a node similarity distribution."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from graphscore.embedders.core.direction import DirectedEmbedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.optimization.base import GradientEmbedder
from graphscore.embedders.optimization.gradient_descent import (
    EpochCount,
    GradientDescent,
    LearningRate,
    Schedule,
    estimate_cache_penalty,
)
from graphscore.embedders.skipgram.pair_sampling import (
    ContrastiveLoss,
    EdgeSampler,
    PairSampler,
    draw_nodes,
    estimate_pair_seconds,
)
from graphscore.embedders.skipgram.training import NegativeCount
from graphscore.embedders.walks.walker import (
    END,
    INTERLEAVED_WALKS,
    build_arc_alias_table,
    create_uniform_walker,
)
from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import kernel
from graphscore.kernels.random import build_alias_table, draw_alias, draw_below
from graphscore.kernels.rows import draw_padded_uniform
from graphscore.kernels.simd import prefetch

_DEFAULT_DAMPING = 0.85


class VERSE(GradientEmbedder, DirectedEmbedder):
    """Versatile graph embeddings (Tsitsulin, Mottin, Karras and Müller, WWW 2018).

    Fits softmax(z_u·z_v) to a similarity by noise-contrastive estimation: for a uniformly drawn
    node u, a similar node v and s uniform negatives k, it maximizes log σ(z_u·z_v − ln n) +
    Σ log σ(ln(n/s) − z_u·z_k).

    Time is O(nd) per epoch, and memory is O(nd + m).

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> VERSE(similarity="adjacency").embed(load_karate(), 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "verse"
    version: ClassVar[int] = 2
    search_space: ClassVar[SearchSpace] = {
        "damping": Interval(0.5, 0.95),
        "negatives": Interval(1, 8),
        "learning_rate": Interval(0.008, 0.08, log=True),
    }
    vector_similarity = "dot"

    similarity: Literal["pagerank", "adjacency", "simrank"] = "pagerank"
    """The distribution from which a similar node is drawn.

    "pagerank" is the endpoint of a PageRank walk, "adjacency" is a neighbor, and "simrank" is the
    endpoint of a PageRank walk on reversed arcs followed by one on forward arcs.
    """
    damping: Annotated[float, Field(gt=0, le=0.999)] = _DEFAULT_DAMPING
    """The probability that a PageRank walk takes another step: α in the paper."""
    epochs: EpochCount | None = None
    """Positive samples per node. The default is 700 + 60 · the mean degree, at most 5,000."""
    negatives: NegativeCount = 3
    """The number of negative samples per positive sample."""
    learning_rate: LearningRate | None = None
    """The initial learning rate. The default is 0.02 · √(128 / d), clipped to [0.02, 0.1]."""
    schedule: Schedule = "linear"
    """Whether the learning rate decays linearly to zero or is constant."""
    initial_range: Annotated[float, Field(gt=0, le=10)] = 0.01
    """Initial coordinates are uniform in ±`initial_range`. Any residual after training is noise."""

    @model_validator(mode="after")
    def _check_damping(self) -> Self:
        if self.similarity == "adjacency" and self.damping != _DEFAULT_DAMPING:
            raise ValueError(f"damping={self.damping} does not apply to similarity='adjacency'")
        return self

    def _count_pairs(self, n_nodes: int, n_edges: int) -> int:
        return n_nodes * (self.epochs or min(700 + 120 * n_edges // n_nodes, 5000))

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time in seconds."""
        n_stages = {"adjacency": 0, "pagerank": 1, "simrank": 2}[self.similarity]
        walk_seconds = 3e-9 * n_stages * estimate_cache_penalty(n_nodes, dimension)
        total_seconds = walk_seconds + estimate_pair_seconds(n_nodes, dimension, self.negatives)
        return 0.005 + self._count_pairs(n_nodes, n_edges) * total_seconds

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory in bytes, excluding the graph."""
        return n_nodes * (8.0 * (dimension + 16) + 40) + 96 * n_edges

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train one vector of `dimension` coordinates per node of `graph`."""
        n_nodes, bound = graph.n_nodes, self.initial_range
        vectors = draw_padded_uniform(
            n_nodes, dimension, -bound, bound, np.random.default_rng(seed)
        )
        uniform_table = build_alias_table(np.ones(n_nodes))
        biases = math.log(n_nodes), math.log(n_nodes / self.negatives)
        loss = ContrastiveLoss(self.create_sampler(graph), uniform_table, self.negatives, biases)
        rate = self.learning_rate or min(0.02 * max(128 / dimension, 1) ** 0.5, 0.1)
        descent = GradientDescent(rate, self.schedule, seed, threads)
        loss.train(vectors, vectors, self._count_pairs(n_nodes, graph.n_edges), descent)
        return vectors[:, :dimension]

    def create_sampler(self, graph: Graph) -> PairSampler:
        """Create a sampler of pairs (uniformly drawn node, similar node)."""
        uniform_table = build_alias_table(np.ones(graph.n_nodes))
        if self.similarity == "adjacency":
            return EdgeSampler(uniform_table, create_uniform_walker(graph))
        stages = [graph]
        if self.similarity == "simrank":
            stages.insert(0, replace(graph, adjacency=graph.adjacency.T.tocsr()))
        stage_arcs = [(*stage.arcs[:2], build_arc_alias_table(stage)) for stage in stages]
        return _PageRankSampler(uniform_table, stage_arcs, self.damping)


@dataclass(frozen=True)
class _PageRankSampler:
    """Pairs a source with every node of a walk that continues with probability `damping`.

    These visits have the same distribution as the walk's endpoint, and cost one step each.
    """

    sources: np.ndarray
    stages: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
    """The arcs of each consecutive walk. Only the last yields pairs; the others move its start."""
    damping: float

    def sample(self, count: int, state: np.ndarray) -> np.ndarray:
        n_walks = math.ceil(count * (1 - self.damping))
        pairs = draw_nodes(self.sources, n_walks, state).repeat(2).reshape(-1, 2)
        rng = np.random.default_rng(state[0])
        active_walks, arcs = np.empty((2, INTERLEAVED_WALKS), np.int64)
        for stage in self.stages:
            lengths = rng.geometric(1 - self.damping, n_walks)
            visits = np.empty((lengths.sum(), 2), np.int32)
            _sample_visits(*stage, pairs, lengths, visits, active_walks, arcs, state)
        return visits


@kernel(allocates=False)
def _sample_visits(
    offsets: np.ndarray,
    targets: np.ndarray,
    table: np.ndarray,
    pairs: np.ndarray,
    lengths: np.ndarray,
    visits: np.ndarray,
    active_walks: np.ndarray,
    arcs: np.ndarray,
    state: np.ndarray,
) -> None:
    """Advance each pair's second node for `lengths` visits; a node without out-arcs is absorbing.

    Walks are interleaved, so that cache misses overlap and the sources in a tile differ.
    """
    n_visits = n_started = n_active = 0
    while n_visits < len(visits):
        while n_active < len(active_walks) and n_started < len(pairs):
            active_walks[n_active] = n_started
            n_active, n_started = n_active + 1, n_started + 1
        n_previous, n_active = n_active, 0
        for slot in range(n_previous):
            walk = np.uint64(active_walks[slot])
            row = np.uint64(n_visits)
            visits[row, 0], visits[row, 1] = pairs[walk, 0], pairs[walk, 1]
            n_visits += 1
            lengths[walk] -= 1
            active_walks[np.uint64(n_active)] = walk
            n_active += lengths[walk] > 0
            prefetch(offsets, pairs[walk, 1])
        for slot in range(n_active):
            node = pairs[active_walks[slot], 1]
            start, degree = offsets[node], offsets[node + 1] - offsets[node]
            if degree and len(table):
                arcs[slot] = draw_alias(table, start, degree, state)
            else:
                arcs[slot] = start + draw_below(state, degree) if degree else END
            prefetch(targets, arcs[slot])
        for slot in range(n_active):
            if arcs[slot] != END:
                pairs[active_walks[slot], 1] = targets[arcs[slot]]
