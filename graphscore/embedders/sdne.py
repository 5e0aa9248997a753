"""SDNE: an autoencoder of adjacency rows."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from graphscore.embedders.core.direction import DirectedEmbedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.optimization.autoencoder import Autoencoder
from graphscore.embedders.optimization.base import GradientEmbedder
from graphscore.embedders.optimization.gradient_descent import (
    EpochCount,
    GradientDescent,
    LearningRate,
    Schedule,
    estimate_cache_penalty,
)
from graphscore.graphs.graph import Graph
from graphscore.parameters import Count, Dimension, NonNegative


class SDNE(GradientEmbedder, DirectedEmbedder):
    """Structural deep network embedding (Wang, Cui and Zhu, KDD 2016), in OpenNE's form.

    Passes each adjacency row a through leaky-ReLU layers n → hidden → d → hidden → n, and
    minimizes Σ‖(â − a) ⊙ b‖² + α·Σ A_ij‖z_i − z_j‖² + ν₁Σ|W| + ν₂ΣW² with Adam, where b is β on
    edges and 1 elsewhere. An epoch takes O((m + n·(negatives + d))·hidden) time; memory is
    O(n·hidden).

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> SDNE(epochs=20).embed(load_karate(), 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "sdne"
    version: ClassVar[int] = 2
    search_space: ClassVar[SearchSpace] = {
        "edge_penalty": Interval(2.0, 20.0, log=True),
        "smoothness": Interval(0.01, 10.0, log=True),
        "learning_rate": Interval(0.001, 0.01, log=True),
    }
    # The code of a hub grows with its degree and weights.
    max_outlier_fraction: ClassVar[float] = 0.5

    hidden: Dimension = 128
    """Width of the hidden layers of the encoder and the decoder."""
    edge_penalty: Annotated[float, Field(ge=1, le=1e4)] = 5.0
    """β: the squared error on an edge has β² times the weight of that on a non-edge."""
    smoothness: NonNegative = 0.1
    """α: the weight of the squared distances between the embeddings of neighbors."""
    l1: NonNegative = 1e-5
    """ν₁: the L1 penalty on the weights."""
    l2: NonNegative = 1e-4
    """ν₂: the L2 penalty on the weights."""
    negatives: Count | Literal["all"] = 128
    """Columns sampled per batch to estimate the non-edge loss. "all" is exact and costs O(n²)."""
    epochs: EpochCount | None = None
    """Number of epochs. Defaults to enough for 800 updates, clamped to [20, 300]."""
    batch_size: Count = 200
    """Number of adjacency rows per update."""
    learning_rate: LearningRate = 0.003
    """Initial learning rate of Adam."""
    schedule: Schedule = "linear"
    """Whether the learning rate decays to zero or is constant."""

    def _get_epoch_count(self, n_nodes: int) -> int:
        return self.epochs or min(max(800 // -(-n_nodes // self.batch_size), 20), 300)

    def _get_column_count(self, n_nodes: int) -> int:
        return n_nodes if self.negatives == "all" else min(self.negatives, n_nodes)

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time."""
        columns, n_batches = self._get_column_count(n_nodes), -(-n_nodes // self.batch_size)
        products = 6e-11 * n_nodes * (columns + 2 * dimension + 64)
        updated_rows = min(4 * n_edges + 2 * columns * n_batches, 2 * n_nodes * n_batches)
        rows = (4e-10 * 4 * n_edges + 1.2e-9 * updated_rows) * estimate_cache_penalty(
            n_nodes, self.hidden
        )
        return self._get_epoch_count(n_nodes) * (
            1.5e-4 * n_batches + self.hidden * (products + rows)
        )

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        hidden, rows = self.hidden + 16, min(self.batch_size, n_nodes)
        weights = 32.0 * (n_nodes + dimension) * hidden + n_nodes * (8.0 * dimension + 400)
        return weights + 32.0 * rows * (hidden + dimension + 128) + 160 * n_edges

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train the autoencoder and return the latent code of each node."""
        rng, n_nodes = np.random.default_rng(seed), graph.n_nodes
        network = Autoencoder(graph.adjacency, self.hidden, dimension, rng)
        descent = GradientDescent(self.learning_rate, self.schedule, seed)
        epochs, n_batches = self._get_epoch_count(n_nodes), -(-n_nodes // self.batch_size)
        n_columns = self._get_column_count(n_nodes)
        for epoch in range(epochs):
            for batch_index, batch in enumerate(
                np.array_split(rng.permutation(n_nodes), n_batches)
            ):
                columns = (
                    rng.choice(n_nodes, n_columns, replace=False) if n_columns < n_nodes else None
                )
                network.add_gradient(batch, columns, self.edge_penalty, self.smoothness)
                rate = descent.get_learning_rate((epoch + batch_index / n_batches) / epochs)
                network.update_weights(rate, columns, self.l1, self.l2)
        return network.encode_all()[:, :dimension]
