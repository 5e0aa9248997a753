"""SINE: node vectors that predict both walk contexts and node features."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from graphscore.embedders.core.direction import DirectedEmbedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.skipgram.negative_sampling import NOISE_POWER
from graphscore.embedders.skipgram.pair_sampling import ContrastiveLoss, EdgeSampler
from graphscore.embedders.skipgram.tile_products import TILE_SIZE
from graphscore.embedders.skipgram.training import (
    PassCount,
    SkipGram,
    WalkLength,
    initialize_vectors,
)
from graphscore.embedders.walks.sequences import WalkSequence, compute_window_weights
from graphscore.embedders.walks.walker import create_csr_walker, create_uniform_walker
from graphscore.errors import NotApplicableError
from graphscore.graphs.graph import Graph
from graphscore.kernels.random import build_alias_table
from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.limits import check_memory

_BLOCK_SIZE = 2**14


class SINE(SkipGram, DirectedEmbedder):
    """SINE (Zhang, Yin, Zhu and Zhang, 2018). Requires non-negative node features.

    Half of the updates use a (node, context) pair from uniform walks, with a fixed window size.
    The other half use a (node, feature) pair, drawn in proportion to the feature's value. Both
    maximize log σ(z·h) against negative samples. A node without edges is trained on its features
    only, and a node without features on its edges only. Uses edge directions and ignores weights.

    Time is O(n · walks · length · window · dimension).

    Examples
    --------
    >>> from dataclasses import replace
    >>> path = Graph.from_edges([(0, 1), (1, 2), (2, 3)])
    >>> features = sparse.csr_array([[1, 0], [1, 0], [0, 1], [0, 2]], dtype=np.float32)
    >>> SINE().embed(replace(path, features=features), dimension=8).shape
    (4, 8)
    """

    name = "sine"
    version = 2
    uses_weights = False
    needs_features = True
    search_space: ClassVar[SearchSpace] = {
        "walks": Interval(1, 6),
        "window": Interval(2, 15),
        "learning_rate": Interval(0.006, 0.035, log=True),
    }
    min_batches = 64

    walks: PassCount = 2
    """The number of walks that start at each node."""
    length: WalkLength = 40
    """The number of nodes in a walk."""

    def compute_context_weights(self) -> np.ndarray:
        """Compute equal weights for all contexts within `window`."""
        return compute_window_weights(self.window, self.length, shrink=False)

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train one vector of `dimension` coordinates per node of `graph`."""
        features = sparse.csr_array(graph.features, dtype=np.float64)
        feature_loss = self._create_feature_loss(features, dimension)
        corpus = self.create_corpus(create_uniform_walker(graph), graph.n_nodes, seed)
        frequencies = corpus.estimate_frequencies()
        inputs = initialize_vectors(graph.n_nodes, dimension, seed)
        losses = [*self.create_losses(frequencies, dimension), feature_loss]
        learning_rate = self.compute_learning_rate(graph)
        self.optimize_vectors(inputs, corpus, frequencies, losses, learning_rate, threads)
        return inputs[:, :dimension]

    def _create_feature_loss(self, features: sparse.csr_array, dimension: int) -> _FeatureLoss:
        if (features.data < 0).any():
            raise NotApplicableError(
                f"sine requires non-negative features (counts), got {features.data.min():g}"
            )
        if not features.data.any():
            raise NotApplicableError("sine requires nonzero node features, but they are all zero")
        check_memory("sine's feature vectors", features.shape[1] * (4.0 * dimension + 100))
        offsets, columns = features.indptr.astype(np.int64), features.indices.astype(np.int32)
        walker = create_csr_walker(offsets, columns, build_alias_table(features.data, offsets))
        sampler = EdgeSampler(build_alias_table(features.sum(axis=1)), walker)
        noise_table = build_alias_table(features.sum(axis=0) ** NOISE_POWER)
        loss = ContrastiveLoss(sampler, noise_table, self.negatives)
        return _FeatureLoss(loss, allocate_padded_zeros(features.shape[1], dimension))

    def estimate_tiles_per_step(self, n_nodes: int) -> float:
        """Estimate the number of tiles trained per walk step."""
        feature_tiles = (
            self.compute_mean_contexts() / TILE_SIZE * (1.5 + self.negatives / TILE_SIZE)
        )
        return super().estimate_tiles_per_step(n_nodes) + feature_tiles


@dataclass(frozen=True)
class _FeatureLoss:
    """Trains one (node, feature) pair per (node, context) pair of the sequence."""

    loss: ContrastiveLoss
    outputs: np.ndarray

    def train(
        self,
        inputs: np.ndarray,
        sequence: WalkSequence,
        rate: float,
        end_rate: float,
        state: np.ndarray,
    ) -> None:
        n_pairs = int(sequence.context_totals.sum())
        for start in range(0, n_pairs, _BLOCK_SIZE):
            block_rate = rate + (end_rate - rate) * start / n_pairs
            self.loss.train_block(
                inputs, self.outputs, min(_BLOCK_SIZE, n_pairs - start), block_rate, state
            )
