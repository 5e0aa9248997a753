"""Where `results.gs` obtains graphs and vectors."""

from dataclasses import dataclass
from typing import Protocol

import xarray as xr

from graphscore.graphs.graph import Graph
from graphscore.store import artifacts
from graphscore.store.store import Store
from graphscore.store.trials import CHECKSUM_COLUMN

MEMORY_SOURCE_KEY = "graphscore_source"
"""The key, in the `encoding` of results without a store, of their `ArtifactSource`."""


class ArtifactSource(Protocol):
    """Returns artifacts by key."""

    def load_graph(self, key: str) -> Graph:
        """Return the graph."""

    def load_embedding(self, key: str) -> xr.DataArray:
        """Return the vectors, indexed by node id."""


@dataclass(frozen=True)
class StoreSource:
    """Reads artifacts from a store."""

    store: Store
    results: xr.Dataset
    """The cells whose metrics the vectors must belong to."""

    def load_graph(self, key: str) -> Graph:
        """Read the graph."""
        return artifacts.load_graph(self.store, key)

    def load_embedding(self, key: str) -> xr.DataArray:
        """Read the vectors."""
        is_scored = (self.results["embedding"] == key) & (self.results["status"] == "ok")
        checksums = self.results[CHECKSUM_COLUMN].values[is_scored.values].ravel().tolist()
        return artifacts.load_embedding(self.store, key, checksums)
