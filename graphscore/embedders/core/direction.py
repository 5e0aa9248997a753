"""The `direction` parameter of the methods that follow arcs, and the rule for its default."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy import sparse

from graphscore.embedders.core.base import Embedder
from graphscore.graphs.graph import Graph

type Direction = Literal["auto", "forward", "both"]

_MIN_STRONGLY_CONNECTED_FRACTION = 0.9


class DirectedEmbedder(Embedder):
    """Base class of methods that follow arcs. `train` receives the graph of `orient_graph`."""

    direction: Direction = "auto"
    """How arcs are followed: "forward" only, "both" ways, or both ways where forward alone fails.

    "auto" drops directions if under 90% of the nodes are in the largest strongly connected part of
    their component. Otherwise it adds only the reverse of each arc that is on no cycle.
    """

    def validate_arguments(
        self, graph: Graph, dimension: int, seed: int, threads: int
    ) -> tuple[Graph, int, int, int]:
        """Validate the arguments of `train`, and apply `direction` to `graph`."""
        graph, *settings = super().validate_arguments(graph, dimension, seed, threads)
        dimension, seed, threads = settings
        return orient_graph(graph, self.direction), dimension, seed, threads


def orient_graph(graph: Graph, direction: Direction) -> Graph:
    """Return the graph whose arcs a method follows. With "auto", no walk ends or is trapped."""
    if direction == "forward" or not graph.directed:
        return graph
    if direction == "both":
        return graph.undirected()
    from scipy.sparse.csgraph import connected_components

    weak_count, weak_labels = connected_components(graph.adjacency, connection="weak")
    _, strong_labels = connected_components(graph.adjacency, connection="strong")
    has_arcs = ~graph.isolated
    largest_strong_sizes = np.zeros(weak_count, np.int64)
    strong_sizes = np.bincount(strong_labels)[strong_labels]
    np.maximum.at(largest_strong_sizes, weak_labels[has_arcs], strong_sizes[has_arcs])
    if largest_strong_sizes.sum() < _MIN_STRONGLY_CONNECTED_FRACTION * has_arcs.sum():
        return graph.undirected()
    sources, targets, weights = graph.edges()
    is_acyclic = strong_labels[sources] != strong_labels[targets]
    reverse_arcs = weights[is_acyclic], (targets[is_acyclic], sources[is_acyclic])
    adjacency = graph.adjacency + sparse.csr_array(reverse_arcs, graph.adjacency.shape)
    adjacency.sort_indices()
    return replace(graph, adjacency=adjacency)
