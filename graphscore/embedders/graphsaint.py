"""GraphSAINT (Zeng, Zhou, Srivastava, Kannan and Prasanna, ICLR 2020)."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from graphscore.embedders.neural.base import NeuralEmbedder
from graphscore.embedders.neural.samplers import Sampler, SubgraphSampler
from graphscore.errors import ParameterError
from graphscore.graphs.graph import Graph
from graphscore.parameters import Count


class GraphSAINT(NeuralEmbedder):
    """GCN trained on sampled subgraphs, whose size bounds the cost of an update.

    For unbiased estimates, a loss is divided by its node's inclusion rate, and a message by the
    ratio of its edge's inclusion rate to its receiver's.
    """

    name = "graphsaint"

    sampling: Literal["walk", "edge", "node"] = "walk"
    """Subgraph sampler: random walks, edges, or nodes drawn in proportion to degree."""
    roots: Count | None = None
    """Number of walks, edges or nodes per subgraph. Defaults to n / 4, and at most 6,000."""
    walk_length: Count = 2
    """Number of steps per walk."""

    @model_validator(mode="after")
    def _check_walk_length(self) -> Self:
        if self.sampling != "walk" and self.walk_length != 2:
            raise ValueError(f"walk_length={self.walk_length} applies only to sampling='walk'")
        return self

    def create_sampler(self, graph: Graph, rng: np.random.Generator) -> Sampler:
        """Presample the subgraphs and create their sampler."""
        roots = self.roots or min(6000, math.ceil(graph.n_nodes / 4))
        if max(roots, self.walk_length) > max(graph.n_nodes, 2):
            raise ParameterError(
                f"graphsaint roots ({roots:,}) and walk_length ({self.walk_length:,}) "
                f"cannot exceed the number of nodes ({graph.n_nodes:,})"
            )
        return SubgraphSampler(graph.adjacency, self.sampling, roots, self.walk_length, rng)
