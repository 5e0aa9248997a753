"""HARP: skip-gram on a hierarchy of coarsened graphs, each initialized from the coarser one."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.skipgram.hierarchical_softmax import build_huffman_tree
from graphscore.embedders.skipgram.softmax_training import SoftmaxSkipGram
from graphscore.embedders.skipgram.training import Loss, WalkLength, initialize_vectors
from graphscore.embedders.walks.coarsening import build_hierarchy
from graphscore.embedders.walks.walker import create_uniform_walker
from graphscore.graphs.graph import Graph
from graphscore.kernels.rows import allocate_padded_zeros, draw_padded_uniform
from graphscore.parameters import Integer

_NOISE_SCALE = 0.25
_RATE_FACTOR = 0.72
_COPY_BLOCK_ROWS = 4096
_TOTAL_NODE_RATIO = 1.8
"""The total node count of all levels, divided by the node count of the input graph."""


class HARP(SoftmaxSkipGram):
    """HARP (Chen, Perozzi, Hu and Skiena, 2018). Uses edge weights and ignores directions.

    Each coarsening round merges pairs of nodes that share a hub, then the endpoints of a maximal
    matching. The coarsest graph is embedded first, by skip-gram on first-order walks. Each finer
    level initializes a node from its group's vectors and continues training. The paper's DeepWalk
    variant is `softmax=True, negatives=0`, in which a group's leaf becomes its members' parent.

    Time is about twice that of the finest level: O(n · walks · length · window · dimension).

    Examples
    --------
    >>> ring = Graph.from_edges([(node, (node + 1) % 300) for node in range(300)])
    >>> HARP().embed(ring, dimension=8).shape
    (300, 8)
    """

    name = "harp"
    version = 2
    uses_direction = False
    search_space: ClassVar[SearchSpace] = {
        "window": Interval(2, 15),
        "length": Interval(20, 80),
        "learning_rate": Interval(0.005, 0.035, log=True),
    }
    vector_similarity = "euclidean"

    length: WalkLength = 40
    """The number of nodes in a walk."""
    coarsest: Annotated[Integer, Field(ge=2)] = 100
    """Coarsening stops when at most this many nodes have edges."""

    def compute_default_rate(self, graph: Graph) -> float:
        """Compute a lower default rate, since each level starts from trained vectors."""
        return _RATE_FACTOR * super().compute_default_rate(graph)

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train one vector of `dimension` coordinates per node of `graph`."""
        rng = np.random.default_rng([seed, 3])
        levels = build_hierarchy(graph, self.coarsest, rng)
        inputs = initialize_vectors(levels[-1].graph.n_nodes, dimension, seed)
        contexts = allocate_padded_zeros(len(inputs) if self.negatives else 0, dimension)
        vertices = allocate_padded_zeros(graph.n_nodes if self.softmax else 0, dimension)
        tree, learning_rate = None, self.compute_learning_rate(graph)
        while levels:
            level, merges = levels.pop()
            corpus = self.create_corpus(
                create_uniform_walker(level), level.n_nodes, int(rng.integers(2**63))
            )
            frequencies = corpus.estimate_frequencies()
            tree = tree or build_huffman_tree(frequencies)
            for groups in reversed(merges):
                inputs, tree = _expand_rows(inputs, groups, dimension, rng), tree.split(groups)
                if self.negatives:
                    contexts = _expand_rows(contexts, groups, dimension, rng)
            losses: list[Loss] = []
            if self.negatives:
                losses.append(self.create_negative_sampling(contexts, frequencies))
            if self.softmax:
                losses.append(self.create_softmax(vertices, tree, frequencies))
            self.optimize_vectors(inputs, corpus, frequencies, losses, learning_rate, threads)
        return inputs[:, :dimension]

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time in seconds."""
        level_seconds = super().estimate_seconds(n_nodes, n_edges, dimension)
        return _TOTAL_NODE_RATIO * level_seconds + 6e-7 * n_edges

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory in bytes, excluding the graph."""
        return 1.4 * super().estimate_bytes(n_nodes, n_edges, dimension) + 150.0 * n_edges


def _expand_rows(
    matrix: np.ndarray, groups: np.ndarray, dimension: int, rng: np.random.Generator
) -> np.ndarray:
    """Copy each group's row of `matrix` to its member nodes, and add uniform noise.

    Exact copies would remain in the low-rank subspace of the coarsest graph's vectors.
    """
    bound = _NOISE_SCALE / dimension**0.5
    rows = draw_padded_uniform(len(groups), dimension, -bound, bound, rng)
    for start in range(0, len(groups), _COPY_BLOCK_ROWS):
        rows[start : start + _COPY_BLOCK_ROWS] += matrix[groups[start : start + _COPY_BLOCK_ROWS]]
    return rows
