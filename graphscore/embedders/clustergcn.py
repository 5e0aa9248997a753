"""Cluster-GCN (Chiang, Liu, Si, Li, Bengio and Hsieh, KDD 2019)."""

import math

import numpy as np

from graphscore.embedders.neural.base import NeuralEmbedder
from graphscore.embedders.neural.samplers import ClusterSampler, Sampler
from graphscore.errors import ParameterError
from graphscore.graphs.graph import Graph
from graphscore.parameters import Count


class ClusterGCN(NeuralEmbedder):
    """GCN trained on subgraphs of a few METIS parts, which bounds the cost of an update."""

    name = "clustergcn"

    parts: Count | None = None
    """Number of parts in the partition. Defaults to one per 250 nodes."""
    parts_per_batch: Count | None = None
    """Number of parts per update. Defaults to a third of `parts`, and at most 32."""

    def create_sampler(self, graph: Graph, rng: np.random.Generator) -> Sampler:
        """Partition `graph` and create the sampler of its parts."""
        parts = self.parts or math.ceil(graph.n_nodes / 250)
        per_batch = self.parts_per_batch or min(32, math.ceil(parts / 3))
        if not per_batch <= parts <= graph.n_nodes:
            raise ParameterError(
                f"clustergcn requires parts_per_batch ({per_batch:,}) ≤ parts ({parts:,}) "
                f"≤ nodes ({graph.n_nodes:,})"
            )
        return ClusterSampler(graph.adjacency, parts, per_batch, int(rng.integers(2**31 - 1)))
