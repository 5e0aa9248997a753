"""The parameters and the training loop shared by methods that run skip-gram on walks."""

import itertools
from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Protocol

import numpy as np
from pydantic import Field

from graphscore.embedders.optimization.base import GradientEmbedder
from graphscore.embedders.optimization.gradient_descent import LearningRate
from graphscore.embedders.skipgram.negative_sampling import NegativeSampling, count_noise_tiles
from graphscore.embedders.skipgram.tile_products import TILE_SIZE
from graphscore.embedders.walks.corpus import BATCH_STEPS, Batch, Corpus
from graphscore.embedders.walks.sequences import (
    WalkSequence,
    compute_keep_probabilities,
    compute_window_weights,
    concatenate_walks,
)
from graphscore.embedders.walks.walker import Walker
from graphscore.graphs.graph import Graph
from graphscore.kernels.random import create_random_state
from graphscore.kernels.rows import allocate_padded_zeros, draw_padded_uniform
from graphscore.kernels.simd import WIDTH
from graphscore.kernels.threads import map_blocks
from graphscore.parameters import Fraction, Integer

PassCount = Annotated[Integer, Field(ge=1, le=100_000)]
WalkLength = Annotated[Integer, Field(ge=2, le=100_000)]
WindowSize = Annotated[Integer, Field(ge=1, le=1000)]
NegativeCount = Annotated[Integer, Field(ge=1, le=100)]

_FINAL_RATE_RATIO = 0.004
"""The ratio of the final to the initial learning rate: 0.025 decays to 0.0001."""
_QUEUED_BATCHES = 256
_SPARSE_RATE, _DENSE_RATE, _SPARSE_MEAN_DEGREE = 0.0125, 0.021, 5


class Loss(Protocol):
    """A training objective over walk sequences."""

    def train(
        self,
        inputs: np.ndarray,
        sequence: WalkSequence,
        rate: float,
        end_rate: float,
        state: np.ndarray,
    ) -> None:
        """Train one pass over `sequence`, with a learning rate from `rate` to `end_rate`."""


class SkipGram(GradientEmbedder):
    """Base class of methods that learn vectors from node co-occurrence in random walks."""

    min_batches: ClassVar[int] = 1
    """The minimum batch count. Losses alternate per batch, so several losses need many batches."""

    walks: PassCount = 10
    """The number of walks that start at each node."""
    length: WalkLength = 80
    """The number of nodes in a walk."""
    window: WindowSize = 10
    """The maximum distance along a walk between a node and its context."""
    negatives: NegativeCount = 5
    """The number of negative samples per (node, context) pair."""
    negative_weight: Annotated[float, Field(ge=1, le=100)] = 5.0
    """The maximum weight of one negative sample. 1 draws as many as word2vec, and is slower."""
    epochs: PassCount = 1
    """The number of passes over the same walks."""
    learning_rate: LearningRate | None = None
    """The initial learning rate of a node of mean frequency. It decays linearly to almost zero.

    The default is 0.0125 · ∛(mean degree / 5), clipped to [0.0125, 0.021]; 1.5 times that if
    hierarchical softmax is the only loss, and 0.72 times for HARP.
    """
    rate_exponent: Fraction = 0.5
    """A node's learning rate is proportional to its frequency^−rate_exponent. word2vec has 0."""
    subsample: Fraction | Literal["auto"] = "auto"
    """The visit frequency well above which a node is subsampled; 0 keeps every visit.

    "auto" is the larger of word2vec's 0.001 and 2/n, so that only hubs are subsampled.
    """

    def compute_learning_rate(self, graph: Graph) -> float:
        """Return `learning_rate`, or the default for `graph`."""
        return self.learning_rate or self.compute_default_rate(graph)

    def compute_default_rate(self, graph: Graph) -> float:
        """Compute a rate that grows with the mean degree, as co-occurrence gets less specific."""
        mean_degree = graph.adjacency.nnz / max(np.count_nonzero(~graph.isolated), 1)
        rate = _SPARSE_RATE * (mean_degree / _SPARSE_MEAN_DEGREE) ** (1 / 3)
        return float(np.clip(rate, _SPARSE_RATE, _DENSE_RATE))

    def create_corpus(self, walker: Walker, n_nodes: int, seed: int) -> Corpus:
        """Create the corpus of `walker`, split into about `min_batches` batches or more."""
        steps = n_nodes * self.walks * self.length // self.min_batches
        return Corpus(walker, n_nodes, self.walks, self.length, seed, min(steps, BATCH_STEPS))

    def compute_context_weights(self) -> np.ndarray:
        """Compute the weight of a context at each distance."""
        return compute_window_weights(self.window, self.length)

    def create_negative_sampling(self, outputs: np.ndarray, frequencies: np.ndarray) -> Loss:
        """Create the negative sampling loss, with `outputs` as its context vectors."""
        weights = self.compute_context_weights()
        return NegativeSampling.prepare(
            outputs, frequencies, weights, self.negatives, self.negative_weight, self.rate_exponent
        )

    def create_losses(self, frequencies: np.ndarray, dimension: int) -> list[Loss]:
        """Create the losses that are applied in order to every batch."""
        outputs = allocate_padded_zeros(len(frequencies), dimension)
        return [self.create_negative_sampling(outputs, frequencies)]

    def train_on_walks(
        self, walker: Walker, graph: Graph, dimension: int, seed: int, threads: int
    ) -> np.ndarray:
        """Train randomly initialized vectors on the walks of `walker`, and return them."""
        corpus = self.create_corpus(walker, graph.n_nodes, seed)
        frequencies = corpus.estimate_frequencies()
        inputs = initialize_vectors(graph.n_nodes, dimension, seed)
        losses = self.create_losses(frequencies, dimension)
        learning_rate = self.compute_learning_rate(graph)
        self.optimize_vectors(inputs, corpus, frequencies, losses, learning_rate, threads)
        return self.extract_vectors(graph, inputs, losses)[:, :dimension]

    def extract_vectors(
        self, graph: Graph, inputs: np.ndarray, losses: Sequence[Loss]
    ) -> np.ndarray:
        """Return the padded embedding, given the trained `inputs`, which it may overwrite."""
        return inputs

    def optimize_vectors(
        self,
        inputs: np.ndarray,
        corpus: Corpus,
        frequencies: np.ndarray,
        losses: Sequence[Loss],
        learning_rate: float,
        threads: int,
    ) -> None:
        """Train `inputs` in place. Each thread trains one batch at a time, without locks."""
        subsample = max(0.001, 2 / corpus.n_nodes) if self.subsample == "auto" else self.subsample
        probabilities = compute_keep_probabilities(frequencies, subsample)
        weights = self.compute_context_weights()
        walks_per_epoch = corpus.n_nodes * corpus.walks
        rate_decay = learning_rate * (1 - _FINAL_RATE_RATIO) / (walks_per_epoch * self.epochs)

        def train_batch(job: tuple[int, Batch]) -> None:
            epoch, batch = job
            state = create_random_state(corpus.seed, 1, epoch, batch.key)
            sequence = concatenate_walks(corpus.sample_paths(batch), probabilities, weights, state)
            rate = learning_rate - rate_decay * (epoch * walks_per_epoch + batch.key)
            for loss in losses if sequence.size else ():
                loss.train(inputs, sequence, rate, rate - rate_decay * len(batch.starts), state)

        jobs = ((epoch, batch) for epoch in range(self.epochs) for batch in corpus.iter_batches())
        while queued_jobs := list(itertools.islice(jobs, _QUEUED_BATCHES)):
            map_blocks(train_batch, queued_jobs, threads)

    def estimate_tiles_per_step(self, n_nodes: int) -> float:
        """Estimate the number of tiles trained per walk step."""
        contexts = self.compute_mean_contexts()
        noise_tile_count = count_noise_tiles(self.negatives * contexts, self.negative_weight)
        return (contexts / TILE_SIZE + 0.5 + noise_tile_count) / TILE_SIZE

    def compute_mean_contexts(self) -> float:
        """Compute the mean total context weight of a position in a walk."""
        weights = self.compute_context_weights()
        return float(2 * weights @ (1 - np.arange(len(weights)) / self.length))

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time in seconds."""
        tile_seconds = 24e-9 + 9e-9 * -(-dimension // WIDTH)
        steps = n_nodes * self.walks * self.length * self.epochs
        cache_penalty = 1 + 0.35 * min(n_nodes / 1e5, 2)
        return 0.002 + cache_penalty * steps * (
            10e-9 + tile_seconds * self.estimate_tiles_per_step(n_nodes)
        )

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory in bytes, excluding the graph."""
        return n_nodes * (8.0 * (dimension + WIDTH) + 80) + 64.0 * n_edges + 4e6


def initialize_vectors(n_nodes: int, dimension: int, seed: int) -> np.ndarray:
    """Draw padded vectors with coordinates uniform in ±1 / `dimension`."""
    bound = 1 / dimension
    return draw_padded_uniform(n_nodes, dimension, -bound, bound, np.random.default_rng([seed, 2]))
