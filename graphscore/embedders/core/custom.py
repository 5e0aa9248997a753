"""Adapter from a user-defined function to the `Embedder` interface."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from graphscore.embedders.core.base import Embedder
from graphscore.errors import InputError
from graphscore.graphs.graph import Graph
from graphscore.graphs.node_ids import as_ids, format_id_sample, get_indexer


class FunctionEmbedder(Embedder):
    """An embedder that calls `function(graph, dimension, seed, **arguments)`.

    The function returns an array in `graph.nodes` order, or a DataFrame or DataArray indexed by
    node id.
    """

    function: Callable[..., Any]
    arguments: dict[str, Any]

    @property
    def name(self) -> str:  # type: ignore[override]
        """The name of `function`."""
        return getattr(self.function, "__name__", "custom")

    @classmethod
    def _get_error_subject(cls) -> str:
        return "custom algorithm"

    @model_validator(mode="after")
    def _check_signature(self) -> Self:
        try:
            inspect.signature(self.function).bind(None, 0, 0, **self.arguments)
        except TypeError as error:
            raise ValueError(
                f"{self.name} must accept (graph, dimension, seed, **parameters): {error}"
            ) from None
        return self

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Call `function` and align its result with `graph.nodes`."""
        vectors = self.function(graph, dimension, seed, **self.arguments)
        if "node" in getattr(vectors, "indexes", ()):
            vectors = vectors.transpose("node", ...).to_pandas()
        if not hasattr(vectors, "iloc"):
            return np.asarray(vectors)
        rows = get_indexer(graph.nodes, as_ids(vectors.index))
        if (rows < 0).any():
            raise InputError(
                f"{self.name} returned no vector for nodes "
                f"{format_id_sample(graph.nodes[rows < 0])}"
            )
        return vectors.to_numpy()[rows]
