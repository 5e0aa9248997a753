"""FastGCN (Chen, Ma and Xiao, ICLR 2018)."""

import numpy as np

from graphscore.embedders.neural.base import NeuralEmbedder
from graphscore.embedders.neural.samplers import LayerSampler, Sampler, normalize_adjacency
from graphscore.graphs.graph import Graph
from graphscore.parameters import Count


class FastGCN(NeuralEmbedder):
    """GCN whose second layer aggregates t nodes, drawn with probability q ∝ ‖column of Â‖².

    The sampled columns are scaled by 1/(t·q). The first layer is exact. An update costs
    O(t × degree × dimension).
    """

    name = "fastgcn"

    samples: Count = 400
    """t, the number of draws from the neighbors of a batch."""
    batch_size: Count = 256
    """Number of target nodes per update."""

    def create_sampler(self, graph: Graph, rng: np.random.Generator) -> Sampler:
        """Create the layer-wise importance sampler."""
        return LayerSampler(normalize_adjacency(graph.adjacency), self.batch_size, self.samples)
