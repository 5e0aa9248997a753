"""The metric interface, and the registry of the modules in `graphscore.scoring.metrics`."""

import functools
import importlib
import pkgutil
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from graphscore.graphs.graph import Graph
from graphscore.parameters import Parameters

type Arrays = Mapping[str, np.ndarray]
type MetricValues = Mapping[str, float | str | Arrays]


@dataclass(frozen=True)
class Variable:
    """One output of a metric, which becomes a variable of the results."""

    description: str
    direction: Literal["minimize", "maximize"] | None = None
    """Which values are better. A metric's variables that are minimized can rank candidates."""
    kind: Literal["number", "text", "arrays"] = "number"
    """`arrays` are written to the store, and the variable holds their key."""


@dataclass(frozen=True)
class GraphInput:
    """What a metric may read once per graph."""

    graph: Graph
    communities: np.ndarray | None
    """A code per node; None unless some metric sets `needs_communities`."""
    seed: int


@dataclass(frozen=True)
class EmbeddingInput:
    """What a metric may read for each embedding."""

    vectors: np.ndarray
    trained_on: np.ndarray | None = None
    """Indices of the nodes whose labels the method read."""
    repeat: int = 0
    refit: Callable[[Graph], np.ndarray] | None = None
    """Runs the same method on another graph; None for vectors that cannot be refitted."""
    get_other_repeats: Callable[[], list[np.ndarray]] = list
    """Returns the same method's vectors from other seeds."""
    similarity: Literal["cosine", "dot", "euclidean"] = "cosine"
    """The method's `vector_similarity`."""
    compute_test_accuracy: Callable[[], float | None] = lambda: None
    """Returns the accuracy of the method's own classifier; None if it has none."""
    needs_arrays: bool = True
    """If False, variables of the kind `arrays` are discarded, so they may be empty."""
    threads: int = 1
    """How many threads the metric may use. Its values must not depend on this."""


class Metric(Parameters):
    """A measure of an embedding. Subclasses declare their variables and implement two methods.

    `[score] NAME = true` in a study enables the metric, and its fields are keys of that table.
    Its values are stored under a key of their own, so no other metric invalidates them.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Increment it when the same input gives other values, so that stores recompute them."""
    variables: ClassVar[Mapping[str, Variable]]
    enabled_by_default: ClassVar[bool] = False
    needs_communities: ClassVar[bool] = False
    reads_labels: ClassVar[bool] = False
    reads_sides: ClassVar[bool] = False
    """Whether it has another definition on bipartite graphs."""
    timer: ClassVar[str] = "score_seconds"
    """The variable to which the time of `compute` is added."""

    @abstractmethod
    def prepare(self, inputs: GraphInput) -> Any:
        """Return the picklable state that all embeddings of one graph share."""

    @abstractmethod
    def compute(self, state: Any, embedding: EmbeddingInput) -> MetricValues:
        """Return the value of each variable, using one thread."""

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the time of `compute`; 0 if it is negligible beside an embedding."""
        return 0.0

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the memory that `compute` needs beside the vectors; by default one copy."""
        return 4.0 * n_nodes * dimension

    def estimate_cache_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the further memory that `compute` uses only if it is available."""
        return 0.0

    def get_key_parts(self) -> list[object]:
        """Return everything besides the inputs that determines the values."""
        return [self.name, self.version, self.model_dump(mode="json")]


@functools.cache
def get_metric_types() -> dict[str, type[Metric]]:
    """Return the metric that each module of `graphscore.scoring.metrics` defines, by name.

    These modules import their kernels inside their methods, so opening results loads no numba.
    """
    metrics = importlib.import_module("graphscore.scoring.metrics")
    types = {}
    for info in pkgutil.iter_modules(metrics.__path__):
        module = importlib.import_module(f"{metrics.__name__}.{info.name}")
        for value in vars(module).values():
            is_metric = isinstance(value, type) and issubclass(value, Metric)
            if is_metric and value.__module__ == module.__name__:
                types[value.name] = value
    return types
