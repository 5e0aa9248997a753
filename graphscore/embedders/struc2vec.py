"""struc2vec: skip-gram on random walks between structurally similar nodes."""

import math
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.skipgram.softmax_training import SoftmaxSkipGram
from graphscore.embedders.walks.layered import create_layered_walker
from graphscore.embedders.walks.ring_distances import RingFinder, compute_ring_distances
from graphscore.graphs.graph import Graph
from graphscore.limits import check_limit, check_memory
from graphscore.parameters import Integer

_MAX_ALL_PAIRS_NODES = 512
_MAX_UNCOMPRESSED_NODES = 256
_SAMPLED_NODES = 64
_STEP_BUDGET_PER_NODE = 30_000
"""The mean operation count per node that `layers="auto"` allows for finding and comparing rings."""
_MIN_STEP_BUDGET = 5e8
_MAX_STEPS = 10**12


class Struc2Vec(SoftmaxSkipGram):
    """struc2vec (Ribeiro, Saverese and Figueiredo, 2017). Ignores edge weights and directions.

    The structural distance is f_k(u, v) = f_(k−1)(u, v) + DTW(D_k(u), D_k(v)), where the ring D_k
    holds the sorted degrees of the nodes k hops away. Layer k connects u and v with weight
    exp(−f_k). Walks step within a layer or change layers, so nodes with the same structural role
    get similar vectors regardless of their distance in the graph.

    The paper's three optimizations are `compress`, `candidates` and `layers`. With their defaults,
    time and memory are O(n log n). The reference implementation corresponds to `softmax=True`.

    Examples
    --------
    >>> star = Graph.from_edges([(0, leaf) for leaf in range(1, 20)])
    >>> Struc2Vec().embed(star, dimension=8).shape
    (20, 8)
    """

    name = "struc2vec"
    version = 2
    uses_weights = False
    uses_direction = False
    search_space: ClassVar[SearchSpace] = {
        "layers": Interval(2, 4),
        "stay": Interval(0.1, 0.8),
        "window": Interval(2, 15),
    }

    compress: bool | Literal["auto"] = "auto"
    """Whether to compare rings as (degree, count) pairs. "auto" is true above 256 nodes."""
    candidates: Annotated[Integer, Field(ge=2)] | Literal["all", "auto"] = "auto"
    """The number of nodes of similar degree that each node is compared with.

    "auto" is all nodes up to n = 512, and max(512² / n, 4 log₂ n) above.
    """
    layers: Annotated[Integer, Field(ge=1, le=1000)] | Literal["auto"] = "auto"
    """The maximum layer count, including layer 0. "auto" selects it from an operation budget."""
    stay: Annotated[float, Field(ge=0.01, le=1)] = 0.3
    """The probability that a walk steps within its layer instead of changing layers."""

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train one vector of `dimension` coordinates per node of `graph`."""
        n_nodes, rng = graph.n_nodes, np.random.default_rng([seed, 3])
        finder = RingFinder(graph)
        compress = n_nodes > _MAX_UNCOMPRESSED_NODES if self.compress == "auto" else self.compress
        layers = self._select_layer_count(finder, n_nodes, compress, rng)
        if not compress:
            check_memory("struc2vec with compress=False", 24.0 * n_nodes**2)
        rings = finder.find_rings(layers, compress, threads)
        pairs = select_candidate_pairs(graph, self._get_candidate_count(n_nodes), rng)
        offsets, partners = pairs.indptr.astype(np.int64), pairs.indices.astype(np.int64)
        distances = compute_ring_distances(rings, offsets, partners, threads)
        walker = create_layered_walker(pairs, distances, self.stay)
        del rings, pairs, partners, distances
        return self.train_on_walks(walker, graph, dimension, seed, threads)

    def _get_candidate_count(self, n_nodes: int) -> int:
        if isinstance(self.candidates, int):
            return min(self.candidates, n_nodes - 1)
        default_count = max(4 * round(math.log2(n_nodes)), _MAX_ALL_PAIRS_NODES**2 // n_nodes)
        return n_nodes - 1 if self.candidates == "all" else min(default_count, n_nodes - 1)

    def _get_max_layers(self, n_nodes: int) -> int:
        max_layers = min(max(500_000 // n_nodes, 5), 16) if self.layers == "auto" else self.layers
        return min(max_layers, n_nodes)

    def _select_layer_count(
        self, finder: RingFinder, n_nodes: int, compress: bool, rng: np.random.Generator
    ) -> int:
        layers, sample = self._get_max_layers(n_nodes), rng.permutation(n_nodes)[:_SAMPLED_NODES]
        n_partners = self._get_candidate_count(n_nodes) / 2
        costs = n_nodes * finder.estimate_costs(sample, layers, compress, n_partners)
        if self.layers == "auto":
            within_budget = costs <= max(_STEP_BUDGET_PER_NODE * n_nodes, _MIN_STEP_BUDGET)
            layers = max(2, int(within_budget.sum()))
        check_limit(
            "steps of finding and comparing struc2vec's rings", int(costs[layers - 1]), _MAX_STEPS
        )
        return layers

    def _count_layer_arcs(self, n_nodes: int) -> int:
        return n_nodes * self._get_candidate_count(n_nodes) * self._get_max_layers(n_nodes)

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time in seconds."""
        walk_seconds = 4e-8 * n_nodes * self.walks * self.length * self.epochs
        distance_seconds = 2e-7 * self._count_layer_arcs(n_nodes)
        return (
            super().estimate_seconds(n_nodes, n_edges, dimension) + walk_seconds + distance_seconds
        )

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory in bytes, excluding the graph."""
        layer_bytes = 28.0 * self._count_layer_arcs(n_nodes)
        return super().estimate_bytes(n_nodes, n_edges, dimension) + layer_bytes


def select_candidate_pairs(
    graph: Graph, candidates: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Select the pairs to compare, each once: nodes that are close in an ordering by degree.

    Half of the candidates come from an ordering that breaks ties by neighbor degrees, which finds
    the most similar nodes. The other half come from one with random ties, so that walks mix.
    """
    n_nodes, degrees = graph.n_nodes, np.diff(graph.arcs.offsets)
    if candidates >= n_nodes - 1:
        return sparse.csr_array(~np.tri(n_nodes, dtype=bool))
    per_side = -(-candidates // 2)
    neighbor_degrees = graph.adjacency @ np.log1p(degrees)
    endpoints = []
    for keys, max_offset in ([neighbor_degrees], -(-per_side // 2)), ([], per_side // 2):
        order = np.lexsort([rng.random(n_nodes), *keys, degrees]).astype(np.int32)
        endpoints += [
            np.stack([order[:-offset], order[offset:]]) for offset in range(1, max_offset + 1)
        ]
    sources, targets = np.hstack(endpoints)
    pairs = np.minimum(sources, targets), np.maximum(sources, targets)
    return sparse.csr_array((np.ones(len(sources), bool), pairs), (n_nodes, n_nodes))
