"""LINE: node vectors trained to distinguish sampled edges from negative samples."""

from typing import ClassVar, Literal

import numpy as np

from graphscore.embedders.core.direction import DirectedEmbedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.optimization.base import GradientEmbedder
from graphscore.embedders.optimization.gradient_descent import (
    AdamWeights,
    EpochCount,
    GradientDescent,
    LearningRate,
    Schedule,
)
from graphscore.embedders.skipgram.negative_sampling import NOISE_POWER
from graphscore.embedders.skipgram.pair_sampling import (
    ContrastiveLoss,
    EdgeSampler,
    draw_nodes,
    estimate_pair_seconds,
)
from graphscore.embedders.skipgram.training import NegativeCount
from graphscore.embedders.walks.walker import create_uniform_walker
from graphscore.errors import ParameterError
from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import kernel
from graphscore.kernels.random import build_alias_table, create_random_state
from graphscore.kernels.rows import add_scaled, allocate_padded_zeros, dot, draw_padded_uniform

_ADAM_BATCH_SIZE = 1000


class LINE(GradientEmbedder, DirectedEmbedder):
    """Large-scale information network embedding (Tang, Qu, Wang, Zhang, Yan and Mei, WWW 2015).

    Samples arcs u → v by weight and maximizes log σ(z_u·h_v) + Σ log σ(−z_u·h_k), with negatives k
    drawn by degree^0.75. Order 1 ties h = z, so adjacent nodes get similar vectors. Order 2 learns
    h separately, so nodes with similar neighborhoods get similar vectors.

    Time is O(d) per sample, and memory is O(nd + m).

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> LINE(order=2).embed(load_karate(), 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "line"
    version: ClassVar[int] = 2
    search_space: ClassVar[SearchSpace] = {
        "order": [1, 2, "both"],
        "negatives": Interval(2, 12),
        "learning_rate": Interval(0.01, 0.1, log=True),
    }

    order: Literal[1, 2, "both"] = "both"
    """The proximity order: 1, 2, or "both", which trains each on half of the dimensions."""
    epochs: EpochCount | None = None
    """Samples per arc, for each order. The default is 30, plus 500 per node; 5 with Adam."""
    negatives: NegativeCount = 5
    """The number of negative samples per sampled arc."""
    learning_rate: LearningRate | None = None
    """The initial learning rate.

    The default is 0.025 · order, scaled by up to 3 for an order with fewer than 32 dimensions;
    0.001 with Adam.
    """
    schedule: Schedule = "linear"
    """Whether the learning rate decays linearly to zero or is constant."""
    optimiser: Literal["sgd", "adam"] = "sgd"
    """SGD as in the paper, or Adam on batches of 1,000 as in OpenNE, at O(nd) per step."""
    normalise: bool = True
    """Whether to scale each order's vectors to unit length."""

    def _get_orders(self) -> list[int]:
        return [1, 2] if self.order == "both" else [self.order]

    def _count_pairs(self, n_nodes: int, n_arcs: int) -> int:
        if self.optimiser == "adam":
            return (self.epochs or 5) * n_arcs
        return self.epochs * n_arcs if self.epochs else 500 * n_nodes + 30 * n_arcs

    def _get_learning_rate(self, order: int, dimension: int) -> float:
        if self.optimiser == "adam":
            return self.learning_rate or 0.001
        return self.learning_rate or 0.025 * order * min(max(32 / dimension, 1) ** 0.5, 3)

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time in seconds."""
        orders = self._get_orders()
        width, n_pairs = dimension // len(orders), self._count_pairs(n_nodes, 2 * n_edges)
        if self.optimiser == "adam":
            steps = -(-n_pairs // _ADAM_BATCH_SIZE) * (1 + self.negatives)
            return steps * sum(orders) * (5e-5 + 4e-10 * n_nodes * max(width, 16))
        pair_seconds = sum(
            estimate_pair_seconds(order * n_nodes, width, self.negatives) for order in orders
        )
        return 0.005 + n_pairs * pair_seconds

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory in bytes, excluding the graph."""
        n_matrices = 3 if self.optimiser == "sgd" else 9
        return n_nodes * (4.0 * n_matrices * (dimension + 16) + 80) + 64 * n_edges

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train one vector of `dimension` coordinates per node of `graph`."""
        if self.order == "both" and dimension == 1:
            raise ParameterError("line with order='both' requires dimension >= 2, got 1")
        out_strengths, in_strengths = graph.adjacency.sum(axis=1), graph.adjacency.sum(axis=0)
        sampler = EdgeSampler(build_alias_table(out_strengths), create_uniform_walker(graph))
        noise_table = build_alias_table((out_strengths + in_strengths) ** NOISE_POWER)
        loss = ContrastiveLoss(sampler, noise_table, self.negatives)
        n_pairs = self._count_pairs(graph.n_nodes, graph.adjacency.nnz)
        orders = self._get_orders()
        train_order = _train_with_sgd if self.optimiser == "sgd" else _train_with_adam
        vectors = np.empty((graph.n_nodes, dimension), np.float32)
        for order, block in zip(orders, np.array_split(vectors, len(orders), axis=1), strict=True):
            rate = self._get_learning_rate(order, block.shape[1])
            descent = GradientDescent(rate, self.schedule, 2 * seed + (order == 2), threads)
            block[:] = train_order(loss, block.shape, order == 1, n_pairs, descent)[
                :, : block.shape[1]
            ]
            self.check_divergence(block)
            if self.normalise:
                block /= np.sqrt(np.einsum("ij,ij->i", block, block))[:, None] + np.float32(1e-30)
        return vectors


def _train_with_sgd(
    loss: ContrastiveLoss,
    shape: tuple[int, int],
    tied: bool,
    n_pairs: int,
    descent: GradientDescent,
) -> np.ndarray:
    bound = 0.5 / shape[1]
    inputs = draw_padded_uniform(*shape, -bound, bound, np.random.default_rng(descent.seed))
    loss.train(inputs, inputs if tied else allocate_padded_zeros(*shape), n_pairs, descent)
    return inputs


def _train_with_adam(
    loss: ContrastiveLoss,
    shape: tuple[int, int],
    tied: bool,
    n_pairs: int,
    descent: GradientDescent,
) -> np.ndarray:
    """Take one step per batch of arcs, then one per round of negatives with the same sources."""
    rng, state = np.random.default_rng(descent.seed), create_random_state(descent.seed)
    matrices = [AdamWeights(*shape, (6 / sum(shape)) ** 0.5, rng) for _ in range(1 if tied else 2)]
    arrays = matrices[0].values, matrices[0].gradient, matrices[-1].values, matrices[-1].gradient
    for start in range(0, n_pairs, _ADAM_BATCH_SIZE):
        pairs = loss.sampler.sample(min(_ADAM_BATCH_SIZE, n_pairs - start), state)
        for sign in [1.0] + [-1.0] * loss.negatives:
            _add_mean_gradient(*arrays, pairs, sign)
            for matrix in matrices:
                matrix.step(descent.get_learning_rate(start / n_pairs))
            pairs[:, 1] = draw_nodes(loss.noise_table, len(pairs), state)
    return matrices[0].values


@kernel(allocates=False)
def _add_mean_gradient(
    inputs: np.ndarray,
    input_gradient: np.ndarray,
    outputs: np.ndarray,
    output_gradient: np.ndarray,
    pairs: np.ndarray,
    sign: float,
) -> None:
    for pair in range(len(pairs)):
        source, target = pairs[pair, 0], pairs[pair, 1]
        gradient = -sign / len(pairs) / (1 + np.exp(sign * dot(inputs, source, outputs, target)))
        add_scaled(input_gradient, source, gradient, outputs, target)
        add_scaled(output_gradient, target, gradient, inputs, source)
