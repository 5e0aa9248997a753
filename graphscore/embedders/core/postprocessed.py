"""Any method followed by post-processing steps, such as `node2vec+smooth`."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import InstanceOf

from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.derived import DerivedEmbedder, Parent
from graphscore.embedders.core.search_space import SearchSpace
from graphscore.embedders.core.steps import (
    GRAPH_STEPS,
    STEPS_VERSION,
    apply_steps,
    estimate_step_bytes,
    estimate_step_seconds,
    get_step_similarity,
    parse_steps,
    validate_output_dimension,
)
from graphscore.errors import ParameterError
from graphscore.graphs.graph import Graph
from graphscore.parameters import Dimension, validate_parameter


class PostProcessed(DerivedEmbedder):
    """Applies `steps` to the vectors of `parent`. Create it with `add_steps`."""

    version: ClassVar[int] = STEPS_VERSION

    parent: InstanceOf[Embedder]
    steps: tuple[str, ...]
    parent_dimension: Dimension | None = None
    """The dimension of `parent`, which the step "pca" reduces. By default the output's."""

    @property
    def name(self) -> str:  # type: ignore[override]
        """The parent's name and the steps, joined by "+"."""
        return "+".join([self.parent.name, *self.steps])

    @property
    def uses_weights(self) -> bool:  # type: ignore[override]
        """Whether the parent or a step reads the weights."""
        return self.parent.uses_weights or not GRAPH_STEPS.isdisjoint(self.steps)

    @property
    def uses_direction(self) -> bool:  # type: ignore[override]
        """Whether the parent reads the directions, which no step does."""
        return self.parent.uses_direction

    @property
    def needs_features(self) -> bool:  # type: ignore[override]
        """Whether the parent needs node features."""
        return self.parent.needs_features

    @property
    def search_space(self) -> SearchSpace:  # type: ignore[override]
        """The parent's search space, without the parameters that are set."""
        space = self.parent.search_space
        return {name: space[name] for name in space if name not in self.parent.model_fields_set}

    @property
    def vector_similarity(self) -> Literal["cosine", "dot", "euclidean"]:  # type: ignore[override]
        """The similarity that suits the last step."""
        return get_step_similarity(self.steps)

    def get_parents(self, dimension: int) -> list[Parent]:
        """Return the parent at `parent_dimension`."""
        parent_dimension = self.parent_dimension or dimension
        validate_output_dimension(self.steps, parent_dimension, dimension)
        return [Parent(self.parent, parent_dimension)]

    def combine(
        self, graph: Graph, parents: list[np.ndarray], dimension: int, seed: int, threads: int
    ) -> np.ndarray:
        """Apply the steps."""
        return apply_steps(graph, parents[0], self.steps, dimension, threads)

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded time, including the parent."""
        size = n_nodes, n_edges, self.parent_dimension or dimension
        return self.parent.estimate_seconds(*size) + estimate_step_seconds(self.steps, *size)

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory of the parent or of the steps, excluding the graph."""
        size = n_nodes, n_edges, self.parent_dimension or dimension
        step_bytes = 4 * n_nodes * size[2] + estimate_step_bytes(self.steps, *size)
        return max(self.parent.estimate_bytes(*size), step_bytes)


def add_steps(
    embedder: Embedder, postprocess: object = None, parent_dimension: object = None
) -> Embedder:
    """Return `embedder` followed by the steps `postprocess`, after any that it already has."""
    steps = parse_steps(postprocess)
    if isinstance(embedder, PostProcessed):
        if parent_dimension is None:
            parent_dimension = embedder.parent_dimension
        steps, embedder = embedder.steps + steps, embedder.parent
    if parent_dimension is not None and "pca" not in steps:
        raise ParameterError(
            f"parent_dimension={parent_dimension!r} requires the step 'pca', as in "
            f"'{embedder.name}+pca'"
        )
    if not steps:
        return embedder
    size = validate_parameter("parent_dimension", parent_dimension, Dimension | None)
    return PostProcessed(parent=embedder, steps=steps, parent_dimension=size)
