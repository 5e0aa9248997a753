"""Recomputes the graphs and vectors of a run that had no store."""

from dataclasses import dataclass
from typing import Self

import xarray as xr

from graphscore.graphs.graph import Graph
from graphscore.graphs.node_arrays import create_embedding_array
from graphscore.studies.plan import Plan


@dataclass(frozen=True, eq=False)
class PlanSource:
    """An `ArtifactSource` that holds no vectors, since a cell's seed reproduces them."""

    plan: Plan

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type, tuple[()]]:
        # The plan may hold users' functions, so pickled results are detached from it.
        return type(None), ()

    def load_graph(self, key: str) -> Graph:
        """Return the graph, generating it again if it is an ABCD graph."""
        source = next(source for source in self.plan.sources if source.graph_key == key)
        return source.load(None, with_partition=False)[0]

    def load_embedding(self, key: str) -> xr.DataArray:
        """Compute the vectors."""
        cell = next(cell for cell in self.plan.cells if cell.embedding_key == key)
        graph, candidate = self.load_graph(cell.graph_key), cell.candidate
        return create_embedding_array(
            candidate.refit(graph, cell.seed),
            graph.nodes,
            candidate.get_training_nodes(graph, cell.seed),
            algorithm=candidate.name,
            seed=cell.seed,
            similarity=candidate.vector_similarity,
        )
