"""Methods whose vectors are a function of other methods' vectors."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from graphscore.embedders.core.base import Embedder
from graphscore.graphs.graph import Graph
from graphscore.kernels.threads import limit_blas_threads


class Parent(NamedTuple):
    """An embedding that a derived method reads. It is trained with the derived method's seed."""

    embedder: Embedder
    dimension: int


class DerivedEmbedder(Embedder):
    """Combines the vectors of its parents. In a study, each parent is trained only once."""

    is_thread_invariant: ClassVar[bool] = False
    """Whether `combine` returns the same bits on any number of threads."""

    @abstractmethod
    def get_parents(self, dimension: int) -> list[Parent]:
        """Return the embeddings that `combine` needs for an output of `dimension` components."""

    def needs_parents(self, n_nodes: int) -> bool:
        """Return whether `combine` reads the parents at this graph size. If not, it gets none."""
        return True

    @abstractmethod
    def combine(
        self, graph: Graph, parents: list[np.ndarray], dimension: int, seed: int, threads: int
    ) -> np.ndarray:
        """Return the vectors, given those of `get_parents`, which must not be modified."""

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Train the parents and combine them."""
        parents = [
            parent.embedder.embed(graph, parent.dimension, seed, threads)
            for parent in self.get_parents(dimension)
            if self.needs_parents(graph.n_nodes)
        ]
        return self.combine(graph, parents, dimension, seed, threads)

    def embed_from_parents(
        self, graph: Graph, parents: list[np.ndarray], dimension: int, seed: int, threads: int = 1
    ) -> np.ndarray:
        """Return what `embed` returns on one thread, given the parents' vectors.

        It uses `threads` only if `is_thread_invariant`.
        """
        graph, dimension, seed, _ = self.validate_arguments(graph, dimension, seed, 1)
        with limit_blas_threads(1):
            vectors = self.combine(
                graph, parents, dimension, seed, threads if self.is_thread_invariant else 1
            )
        return self._validate_vectors(vectors, graph, dimension)

    def training_nodes(self, graph: Graph, seed: int) -> np.ndarray | None:
        """Return the nodes whose labels any parent reads."""
        embedders = [parent.embedder for parent in self.get_parents(1)]
        subsets = [item.training_nodes(graph, seed) for item in embedders if item is not self]
        indices = [subset for subset in subsets if subset is not None]
        return np.unique(np.concatenate(indices)) if indices else None
