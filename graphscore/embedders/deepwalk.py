"""DeepWalk: skip-gram with hierarchical softmax on uniform random walks."""

from typing import ClassVar

import numpy as np

from graphscore.embedders.core.direction import DirectedEmbedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.skipgram.softmax_training import OptionalNegativeCount, SoftmaxSkipGram
from graphscore.embedders.skipgram.training import WalkLength
from graphscore.embedders.walks.walker import create_uniform_walker
from graphscore.graphs.graph import Graph


class DeepWalk(SoftmaxSkipGram, DirectedEmbedder):
    """DeepWalk (Perozzi, Al-Rfou and Skiena, 2014). Uses edge directions and ignores weights.

    Maximizes log P(v | u) for nodes within `window` steps in uniform walks, where P is the product
    of σ(±z_u·h) along the path of v in a Huffman tree. The reference implementation and OpenNE
    also train five negative samples, which corresponds to `negatives=5`.

    Time is O(n log n · walks · length · window · dimension); memory is O(n (dimension + log n)).

    Examples
    --------
    >>> ring = Graph.from_edges([(node, (node + 1) % 20) for node in range(20)])
    >>> DeepWalk(walks=20).embed(ring, dimension=8).shape
    (20, 8)
    """

    name = "deepwalk"
    version = 2
    uses_weights = False
    search_space: ClassVar[SearchSpace] = {
        "window": Interval(2, 15),
        "length": Interval(20, 80),
        "learning_rate": Interval(0.008, 0.06, log=True),
    }
    vector_similarity = "euclidean"

    length: WalkLength = 40
    """The number of nodes in a walk."""
    softmax: bool = True
    """Whether to train hierarchical softmax."""
    negatives: OptionalNegativeCount = 0
    """Negative samples per (node, context) pair. If positive with `softmax`, both losses apply."""

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train one vector of `dimension` coordinates per node of `graph`."""
        return self.train_on_walks(create_uniform_walker(graph), graph, dimension, seed, threads)
