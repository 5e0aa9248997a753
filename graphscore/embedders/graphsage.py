"""GraphSAGE (Hamilton, Ying and Leskovec, NeurIPS 2017)."""

from types import ModuleType
from typing import Any, Literal

import numpy as np

from graphscore.embedders.neural.base import NeuralEmbedder
from graphscore.embedders.neural.samplers import NeighborSampler, Sampler
from graphscore.graphs.graph import Graph
from graphscore.parameters import Count


class GraphSAGE(NeuralEmbedder):
    """h′ = ReLU(W₁h + W₂ aggregate(h of sampled neighbors)).

    An update costs O(batch_size × both fan-outs × dimension).
    """

    name = "graphsage"
    uses_weights = False

    aggregator: Literal["mean", "pool", "lstm"] = "mean"
    """Neighbor aggregation: the mean, max pooling after a layer, or an LSTM in random order."""
    first_fan_out: Count = 25
    """Maximum number of sampled neighbors per node in the first layer."""
    second_fan_out: Count = 10
    """Maximum number of sampled neighbors per node in the second layer."""
    batch_size: Count = 512
    """Number of target nodes per update."""

    def create_layer(self, layers: ModuleType, n_inputs: int, n_outputs: int, is_last: bool) -> Any:
        """Create a GraphSAGE layer."""
        return layers.Sage(n_inputs, n_outputs, self.aggregator)

    def create_sampler(self, graph: Graph, rng: np.random.Generator) -> Sampler:
        """Create the neighbor sampler."""
        fan_outs = (self.first_fan_out, self.second_fan_out)
        always_sample = self.aggregator == "lstm"
        return NeighborSampler(graph.adjacency, self.batch_size, fan_outs, always_sample)

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, including the padded input of the LSTM aggregator."""
        lstm_bytes = 32.0 * n_nodes * self.first_fan_out * dimension * (self.aggregator == "lstm")
        return super().estimate_bytes(n_nodes, n_edges, dimension) + lstm_bytes
