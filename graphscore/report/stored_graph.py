"""Lazy access to one graph in a store, reading only what a figure needs."""

from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from graphscore.errors import StoreError
from graphscore.graphs.graph import Graph
from graphscore.report.style import MAX_POINTS
from graphscore.results.accessor import ResultsAccessor
from graphscore.store import artifacts

# A large embedding is sampled from a few contiguous row ranges, so that few chunks are read.
_RANGE_COUNT, _ROWS_PER_RANGE = 8, 25_000


class StoredGraph:
    """The stored graph, partition and embeddings of results that cover one graph."""

    def __init__(self, results: xr.Dataset) -> None:
        self._accessor = ResultsAccessor(results)
        self._store = self._accessor.store()
        self._graph_key = results["graph_key"].item()

    @cached_property
    def n_nodes(self) -> int:
        """The node count, from the file's metadata."""
        return artifacts.count_rows(self._store, self._graph_key, "nodes")

    @cached_property
    def n_edges(self) -> int:
        """The edge count, from the file's metadata."""
        return artifacts.count_rows(self._store, self._graph_key, "edges")

    @cached_property
    def graph(self) -> Graph:
        """The whole graph."""
        return self._accessor.graph()

    @cached_property
    def communities(self) -> pd.Series:
        """The community code of each node."""
        return self._accessor.communities()

    @cached_property
    def has_labels(self) -> bool:
        """Whether the graph has node labels."""
        return artifacts.has_labels(self._store, self._graph_key)

    @cached_property
    def sample_indices(self) -> np.ndarray:
        """The indices of the plotted nodes: all nodes, or a deterministic sample."""
        indices = np.arange(min(self.n_nodes, _RANGE_COUNT * _ROWS_PER_RANGE))
        gap = (self.n_nodes - len(indices)) // (_RANGE_COUNT - 1)
        indices += indices // _ROWS_PER_RANGE * gap
        return np.sort(np.random.default_rng(0).permutation(indices)[:MAX_POINTS])

    @cached_property
    def sample_labels(self) -> pd.Series:
        """The first label of each plotted node, or NaN."""
        nodes = self.communities.index[self.sample_indices]
        labels = artifacts.load_labels(self._store, self._graph_key)
        labels = labels[labels.index.isin(nodes)].astype("str")
        return labels[~labels.index.duplicated()].reindex(nodes)

    def load_sample_vectors(self, embedding_key: str) -> np.ndarray:
        """Load the vectors of the plotted nodes."""
        if not artifacts.has_embedding(self._store, embedding_key):
            raise StoreError("the store does not contain the embeddings")
        return artifacts.load_vectors(self._store, embedding_key, self.sample_indices)
