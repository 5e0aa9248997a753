"""GAT (Veličković, Cucurull, Casanova, Romero, Liò and Bengio, ICLR 2018)."""

import math
from types import ModuleType
from typing import Any

import numpy as np

from graphscore.embedders.neural.base import NeuralEmbedder
from graphscore.embedders.neural.config import Dropout
from graphscore.embedders.neural.samplers import FullBatchSampler, Sampler, add_self_loops
from graphscore.errors import ParameterError
from graphscore.graphs.graph import Graph
from graphscore.parameters import Count


class GAT(NeuralEmbedder):
    """Average Wh over a node and its neighbors, weighted by softmax(LeakyReLU(a·[Wh_u, Wh_v])).

    An epoch costs O(edges × dimension).
    """

    name = "gat"
    uses_weights = False

    heads: Count | None = None
    """Number of attention heads; must divide the dimension. Defaults to gcd(dimension, 8)."""
    dropout: Dropout = 0.6
    """Dropout probability of each layer's inputs and of the attention coefficients."""

    def create_layer(self, layers: ModuleType, n_inputs: int, n_outputs: int, is_last: bool) -> Any:
        """Create an attention layer; the last layer has one head."""
        heads = 1 if is_last else self.heads or math.gcd(n_outputs, 8)
        if n_outputs % heads:
            raise ParameterError(f"gat heads must divide dimension={n_outputs}, got {heads}")
        return layers.Attention(n_inputs, n_outputs, heads)

    def create_sampler(self, graph: Graph, rng: np.random.Generator) -> Sampler:
        """Create a full-batch sampler with self-loops."""
        return FullBatchSampler(add_self_loops(graph.adjacency))
