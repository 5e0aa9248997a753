"""Candidates: the things that a study ranks, each identified by a content key."""

import functools
import hashlib
import inspect
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from dask.tokenize import tokenize

from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.custom import FunctionEmbedder
from graphscore.embedders.core.derived import DerivedEmbedder
from graphscore.embedders.core.postprocessed import PostProcessed
from graphscore.embedders.core.registry import is_builtin
from graphscore.embedders.core.steps import (
    STEPS_VERSION,
    apply_steps,
    estimate_step_bytes,
    estimate_step_seconds,
    get_step_similarity,
)
from graphscore.errors import NotApplicableError
from graphscore.graphs.graph import Graph
from graphscore.limits import check_memory
from graphscore.store.keys import compute_key
from graphscore.studies.code_dependencies import describe_dependencies
from graphscore.studies.warmup import warm_up_embedder


class Candidate(ABC):
    """A source of vectors of one dimension."""

    name: str
    dimension: int
    supports_refit: ClassVar[bool] = True
    """Whether it can embed another graph or use another seed, as links and stability need."""

    @property
    @abstractmethod
    def key(self) -> str:
        """A hash of everything besides graph, dimension and seed that determines the vectors."""

    @property
    def parents(self) -> list[Candidate]:
        """The candidates whose vectors, from the same seed, `compute_vectors` reads."""
        return []

    @property
    def ancestors(self) -> list[Candidate]:
        """The parents, their parents, and so on."""
        return [item for parent in self.parents for item in (parent, *parent.ancestors)]

    @property
    def reads_labels(self) -> bool:
        """Whether the vectors may change with the graph's labels."""
        return any(parent.reads_labels for parent in self.parents)

    @property
    def seed_parts(self) -> tuple[str, int]:
        """What a study derives the seeds from. Variants of one method share their seeds."""
        return self.name, self.dimension

    def get_needed_parents(self, n_nodes: int) -> list[Candidate]:
        """Return the parents that `compute_vectors` reads on a graph of `n_nodes` nodes."""
        return self.parents

    @property
    def vector_similarity(self) -> Literal["cosine", "dot", "euclidean"]:
        """The similarity by which the vectors rank a node's neighbors."""
        return "cosine"

    @abstractmethod
    def compute_vectors(
        self, graph: Graph, seed: int, parents: list[np.ndarray], threads: int = 1
    ) -> np.ndarray:
        """Return one row per node, given the vectors of `get_needed_parents`.

        `threads` is an upper bound, on which the result does not depend.
        """

    def refit(self, graph: Graph, seed: int) -> np.ndarray:
        """Return the vectors of `graph`, computing the parents too."""
        parents = [parent.refit(graph, seed) for parent in self.get_needed_parents(graph.n_nodes)]
        return self.compute_vectors(graph, seed, parents)

    def warm_up(self, graph: Graph) -> None:  # noqa: B027
        """Load the kernels, so that the first measured time excludes compilation."""

    def get_training_nodes(self, graph: Graph, seed: int) -> np.ndarray | None:
        """Return the indices of the nodes whose labels the vectors depend on."""
        return None

    def compute_test_accuracy(self, graph: Graph, seed: int) -> float | None:
        """Return the accuracy of the method's own classifier on its test nodes, if it has one."""
        return None

    def estimate_seconds(self, n_nodes: int, n_edges: int) -> float:
        """Estimate the one-thread time of `refit`."""
        return 0.0

    def get_embedding_key(self, graph_key: str, seed: int) -> str:
        """Return the key under which a store holds the vectors."""
        return compute_key(graph_key, self.key, self.dimension, seed)


@dataclass(frozen=True)
class TrainedCandidate(Candidate):
    """A method that is trained on the graph."""

    embedder: Embedder
    dimension: int

    @property
    def name(self) -> str:  # type: ignore[override]
        """The method's name."""
        return self.embedder.name

    @functools.cached_property
    def key(self) -> str:
        """Built-in methods are identified by their version, and users' by the code they reach."""
        embedder = self.embedder
        if isinstance(embedder, PostProcessed):  # `DerivedCandidate` adds the parent's key
            return compute_key(embedder.steps, embedder.version)
        if is_builtin(embedder):
            return compute_key(embedder.name, embedder.version, embedder.model_dump(mode="json"))
        code = embedder.function if isinstance(embedder, FunctionEmbedder) else type(embedder).train
        source = ""
        with suppress(OSError, TypeError):
            source = inspect.getsource(getattr(code, "func", code))
        parts: list[object] = [embedder.name, embedder.version, source]
        root = code if isinstance(embedder, FunctionEmbedder) else type(embedder)
        arguments = [value for _, value in embedder if value is not root]
        if dependencies := describe_dependencies(root, *arguments):
            return compute_key(*parts, dependencies)
        return compute_key(*parts, tokenize(code, dict(embedder)))

    @property
    def reads_labels(self) -> bool:
        """True for a method with training nodes, and for users' code, which may read labels."""
        default_methods = Embedder.training_nodes, DerivedEmbedder.training_nodes
        is_supervised = type(self.embedder).training_nodes not in default_methods
        is_own_code = type(self.embedder).__module__.startswith("graphscore.")
        is_own_code &= not isinstance(self.embedder, FunctionEmbedder)
        return is_supervised or not is_own_code or super().reads_labels

    @property
    def vector_similarity(self) -> Literal["cosine", "dot", "euclidean"]:
        """The method's declared similarity."""
        return self.embedder.vector_similarity

    def compute_test_accuracy(self, graph: Graph, seed: int) -> float | None:
        """Train a neural method again, since its vectors do not include the output layer."""
        from graphscore.embedders.neural.base import NeuralEmbedder

        embedder = self.embedder
        if not isinstance(embedder, NeuralEmbedder) or embedder.split_nodes(graph, seed) is None:
            return None
        return embedder.fit(graph, self.dimension, seed).test_accuracy

    def compute_vectors(
        self, graph: Graph, seed: int, parents: list[np.ndarray], threads: int = 1
    ) -> np.ndarray:
        """Train the method on one thread."""
        return self.embedder.embed(graph, self.dimension, seed)

    def warm_up(self, graph: Graph) -> None:
        """Load the method's kernels."""
        warm_up_embedder(self.embedder, graph.directed, graph.weighted)

    def get_training_nodes(self, graph: Graph, seed: int) -> np.ndarray | None:
        """Return the indices of the nodes whose labels the method reads."""
        return self.embedder.training_nodes(graph, seed)

    def estimate_seconds(self, n_nodes: int, n_edges: int) -> float:
        """Return the method's own estimate."""
        return self.embedder.estimate_seconds(n_nodes, n_edges, self.dimension)


@dataclass(frozen=True)
class DerivedCandidate(TrainedCandidate):
    """A function of other candidates' vectors, which are computed once and reused."""

    embedder: DerivedEmbedder

    @functools.cached_property
    def key(self) -> str:
        """The key changes with that of any parent."""
        parents = [(parent.key, parent.dimension) for parent in self.parents]
        return compute_key(TrainedCandidate(self.embedder, self.dimension).key, parents)

    @functools.cached_property
    def parents(self) -> list[Candidate]:
        """The candidates for the method's parents."""
        return [create_candidate(*parent) for parent in self.embedder.get_parents(self.dimension)]

    @property
    def seed_parts(self) -> tuple[str, int]:
        """Those of the first parent, whose own cells then have the same vectors."""
        return self.parents[0].seed_parts if self.parents else (self.name, self.dimension)

    def get_needed_parents(self, n_nodes: int) -> list[Candidate]:
        """Return the parents, or none if the method does without them at this size."""
        return self.parents if self.embedder.needs_parents(n_nodes) else []

    def compute_vectors(
        self, graph: Graph, seed: int, parents: list[np.ndarray], threads: int = 1
    ) -> np.ndarray:
        """Combine the parents' vectors."""
        return self.embedder.embed_from_parents(graph, parents, self.dimension, seed, threads)


@dataclass(frozen=True, eq=False)
class PrecomputedCandidate(Candidate):
    """Vectors that the user supplies. They may depend on every edge, so get no link metric."""

    supports_refit: ClassVar[bool] = False

    name: str
    graph_fingerprint: str
    vectors: np.ndarray
    """One row per node of that graph."""
    trained_on: np.ndarray | None = None
    vector_similarity: Literal["cosine", "dot", "euclidean"] = "cosine"

    @property
    def dimension(self) -> int:  # type: ignore[override]
        """The number of columns."""
        return self.vectors.shape[1]

    @functools.cached_property
    def key(self) -> str:
        """A hash of the vectors."""
        digest = hashlib.sha256(np.ascontiguousarray(self.vectors, np.float32).data).hexdigest()
        trained_on = None if self.trained_on is None else self.trained_on.tolist()
        if self.vector_similarity == "cosine":
            return compute_key(digest, trained_on)
        return compute_key(digest, trained_on, self.vector_similarity)

    def compute_vectors(
        self, graph: Graph, seed: int, parents: list[np.ndarray], threads: int = 1
    ) -> np.ndarray:
        """Return the vectors if `graph` is the one that they were aligned with."""
        if graph.fingerprint != self.graph_fingerprint:
            raise NotApplicableError(f"the vectors {self.name!r} belong to another graph")
        return np.ascontiguousarray(self.vectors, np.float32)

    def get_training_nodes(self, graph: Graph, seed: int) -> np.ndarray | None:
        """Return the nodes that the file marks as `trained_on`."""
        return self.trained_on


@dataclass(frozen=True, eq=False)
class PostProcessedVectors(Candidate):
    """Vectors that the user supplies, followed by post-processing steps."""

    supports_refit: ClassVar[bool] = False

    parent: PrecomputedCandidate
    steps: tuple[str, ...]
    dimension: int

    @property
    def name(self) -> str:  # type: ignore[override]
        """The parent's name and the steps, joined by "+"."""
        return "+".join([self.parent.name, *self.steps])

    @property
    def key(self) -> str:
        """A hash of the steps and of the parent's vectors."""
        return compute_key(self.steps, STEPS_VERSION, self.parent.key)

    def compute_vectors(
        self, graph: Graph, seed: int, parents: list[np.ndarray], threads: int = 1
    ) -> np.ndarray:
        """Apply the steps. The parent's vectors are in memory, so no store needs to hold them."""
        size = graph.n_nodes, graph.n_edges, self.parent.dimension
        check_memory(self.name, estimate_step_bytes(self.steps, *size))
        vectors = self.parent.compute_vectors(graph, seed, [])
        return apply_steps(graph, vectors, self.steps, self.dimension)

    @property
    def vector_similarity(self) -> Literal["cosine", "dot", "euclidean"]:
        """The similarity that suits the last step."""
        return get_step_similarity(self.steps)

    def get_training_nodes(self, graph: Graph, seed: int) -> np.ndarray | None:
        """Return those of the parent."""
        return self.parent.trained_on

    def estimate_seconds(self, n_nodes: int, n_edges: int) -> float:
        """Estimate the time of the steps."""
        return estimate_step_seconds(self.steps, n_nodes, n_edges, self.parent.dimension)


def create_candidate(embedder: Embedder, dimension: int) -> TrainedCandidate:
    """Return the candidate that runs `embedder` at `dimension`."""
    if isinstance(embedder, DerivedEmbedder):
        return DerivedCandidate(embedder, dimension)
    return TrainedCandidate(embedder, dimension)
