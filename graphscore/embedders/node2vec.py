"""node2vec: skip-gram with negative sampling on second-order random walks."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from graphscore.embedders.core.direction import DirectedEmbedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.skipgram.negative_sampling import NegativeSampling
from graphscore.embedders.skipgram.training import Loss, SkipGram
from graphscore.embedders.walks.biased import create_biased_walker
from graphscore.embedders.walks.walker import create_uniform_walker
from graphscore.graphs.graph import Graph

Bias = Annotated[float, Field(ge=0.001, le=1000)]


class Node2Vec(SkipGram, DirectedEmbedder):
    """node2vec (Grover and Leskovec, 2016) and node2vec+ (Liu, Hirn and Krishnan, 2023).

    After a step t → v, a walk follows the arc v → x with probability proportional to its weight
    times 1/p if x = t, 1 if x has an arc to t, and 1/q otherwise. Training maximizes log σ(z·h)
    for nodes within `window` steps, and log σ(−z·h) for negatives drawn by frequency^0.75.

    Time is O(n · walks · length · window · dimension), and memory is O(n · dimension + edges).

    Examples
    --------
    >>> ring = Graph.from_edges([(node, (node + 1) % 20) for node in range(20)])
    >>> Node2Vec(p=0.5, q=2).embed(ring, dimension=8).shape
    (20, 8)
    """

    name = "node2vec"
    version = 2
    search_space: ClassVar[SearchSpace] = {
        "p": Interval(0.25, 4.0, log=True),
        "q": Interval(0.25, 4.0, log=True),
        "window": Interval(2, 15),
        "learning_rate": Interval(0.006, 0.035, log=True),
    }
    vector_similarity = "euclidean"

    p: Bias = 1.0
    """The return parameter. A step to the previous node is less likely above 1, more below 1."""
    q: Bias = 1.0
    """The in-out parameter. Walks stay near the previous node above 1, and move outward below 1."""
    plus: bool = False
    """Whether to use node2vec+, which discounts a loose (low-weight) edge to the previous node."""
    gamma: Annotated[float, Field(allow_inf_nan=False)] = 0.0
    """For node2vec+: an edge is loose below its node's mean weight + gamma standard deviations."""
    add_contexts: bool = True
    """Whether a node's vector is z + h, which has less gradient noise. word2vec returns z."""

    @model_validator(mode="after")
    def _check_gamma(self) -> Self:
        if self.gamma and not self.plus:
            raise ValueError(f"gamma={self.gamma} applies only to node2vec+; set plus=True")
        return self

    def extract_vectors(
        self, graph: Graph, inputs: np.ndarray, losses: Sequence[Loss]
    ) -> np.ndarray:
        """Return `inputs`, plus the context vectors if `add_contexts` is true."""
        (loss,) = losses
        assert isinstance(loss, NegativeSampling)
        if self.add_contexts:
            loss.outputs[graph.isolated] = 0  # trained only as negative samples
            inputs += loss.outputs
        return inputs

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train one vector of `dimension` coordinates per node of `graph`."""
        if self.p == self.q == 1:
            walker = create_uniform_walker(graph)
        else:
            walker = create_biased_walker(graph, self.p, self.q, self.gamma if self.plus else None)
        return self.train_on_walks(walker, graph, dimension, seed, threads)
