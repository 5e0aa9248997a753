"""GIN (Xu, Hu, Leskovec and Jegelka, ICLR 2019)."""

from types import ModuleType
from typing import Any

import numpy as np

from graphscore.embedders.neural.base import NeuralEmbedder
from graphscore.embedders.neural.samplers import FullBatchSampler, Sampler
from graphscore.graphs.graph import Graph


class GIN(NeuralEmbedder):
    """h′ = MLP(h + Σ h of the neighbors). An epoch costs O(edges × dimension)."""

    name = "gin"
    uses_weights = False

    def create_layer(self, layers: ModuleType, n_inputs: int, n_outputs: int, is_last: bool) -> Any:
        """Create a GIN layer."""
        return layers.Isomorphism(n_inputs, n_outputs)

    def create_sampler(self, graph: Graph, rng: np.random.Generator) -> Sampler:
        """Create a full-batch sampler on the unnormalized adjacency matrix."""
        return FullBatchSampler(graph.adjacency)
