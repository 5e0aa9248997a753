"""Node labels as a sparse membership matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from graphscore.errors import NotApplicableError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import get_indexer


@dataclass(frozen=True)
class Labels:
    """The labeled nodes of a graph and their classes."""

    nodes: np.ndarray
    """Indices of the labeled nodes."""
    membership: sparse.csr_array
    """Boolean matrix with one row per element of `nodes` and one column per class."""
    testable: np.ndarray
    """False for each of `nodes` whose label was used to train the embedding."""

    @classmethod
    def from_graph(cls, graph: Graph, trained_on: np.ndarray | None = None) -> Self:
        """Encode `graph.labels`, marking the node indices in `trained_on` as not testable."""
        if graph.labels is None:
            raise NotApplicableError("the graph has no labels")
        node_indices = get_indexer(graph.labels.index, graph.nodes)
        order = np.argsort(node_indices, kind="stable")
        nodes, rows = np.unique(node_indices[order], return_inverse=True)
        codes, classes = graph.labels.iloc[order].factorize()
        if len(classes) < 2:
            raise NotApplicableError("the labels have fewer than two classes")
        if np.bincount(codes).max() < 2:
            raise NotApplicableError("no two nodes share a label")
        testable = ~np.isin(nodes, [] if trained_on is None else trained_on)
        if not testable.any():
            raise NotApplicableError("the embedding was trained on every label")
        return cls(nodes, sparse.csr_array((np.ones(len(rows), bool), (rows, codes))), testable)

    @property
    def counts(self) -> np.ndarray:
        """The number of labels of each node."""
        return np.diff(self.membership.indptr)

    @property
    def first_class(self) -> np.ndarray:
        """The class code of each node; the first one for a node with several labels."""
        return self.membership.indices[self.membership.indptr[:-1]]
