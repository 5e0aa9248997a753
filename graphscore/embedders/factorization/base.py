"""The base classes of methods with ordered components, for which one run serves all dimensions."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy import sparse

from graphscore.embedders.core.derived import DerivedEmbedder, Parent
from graphscore.graphs.graph import Graph
from graphscore.kernels.threads import limit_blas_threads
from graphscore.linalg.dense import normalize_rows
from graphscore.linalg.sparse_products import scale_to_unit_mean

SHARED_DIMENSION = 128
"""Smaller dimensions are truncated from this one."""
MAX_SHARED_NODES = 100_000
"""A larger graph is factorized at the requested dimension, so that a small one costs less."""


class NestedEmbedder(DerivedEmbedder):
    """A method whose smaller dimensions are the leading components of one factorization.

    The vectors do not depend on the number of threads.
    """

    is_thread_invariant: ClassVar[bool] = True

    @abstractmethod
    def compute_vectors(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Factorize the graph. BLAS is limited to one thread."""

    @abstractmethod
    def truncate_vectors(self, vectors: np.ndarray, dimension: int, threads: int) -> np.ndarray:
        """Return the vectors of `dimension`, without modifying the wider `vectors`."""

    def get_parents(self, dimension: int) -> list[Parent]:
        """Return this method at `SHARED_DIMENSION`, if `dimension` is smaller."""
        return [Parent(self, SHARED_DIMENSION)] if dimension < SHARED_DIMENSION else []

    def needs_parents(self, n_nodes: int) -> bool:
        """Return whether the graph is small enough to share one factorization."""
        return n_nodes <= MAX_SHARED_NODES

    def get_computed_dimension(self, n_nodes: int, dimension: int) -> int:
        """Return the dimension of the factorization that serves `dimension`."""
        return max(dimension, SHARED_DIMENSION) if self.needs_parents(n_nodes) else dimension

    def combine(
        self, graph: Graph, parents: list[np.ndarray], dimension: int, seed: int, threads: int
    ) -> np.ndarray:
        """Truncate the parent's vectors, or else factorize."""
        with limit_blas_threads(1):
            if parents:
                return self.truncate_vectors(parents[0], dimension, threads)
            return self.compute_vectors(graph, dimension, seed, threads)


class Factorization(NestedEmbedder):
    """A nested method of undirected graphs whose nonzero vectors all have the same norm."""

    uses_direction: ClassVar[bool] = False

    @abstractmethod
    def factorize(self, graph: Graph, rank: int, seed: int, threads: int) -> np.ndarray:
        """Return at least `rank` float32 columns, in descending order of importance."""

    def compute_vectors(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Factorize the graph, and normalize the rows."""
        factor = self.factorize(graph, dimension, seed, threads)
        if factor.shape[1] > dimension:
            return self.truncate_vectors(factor, dimension, threads)
        return self.normalize_vectors(factor, threads)

    def truncate_vectors(self, vectors: np.ndarray, dimension: int, threads: int) -> np.ndarray:
        """Return the first `dimension` columns, normalized."""
        return self.normalize_vectors(vectors[:, :dimension].copy(), threads)

    def normalize_vectors(self, vectors: np.ndarray, threads: int) -> np.ndarray:
        """Scale the rows to norm 1 in place, and return `vectors`."""
        return normalize_rows(vectors, threads)


def get_scaled_adjacency(graph: Graph) -> sparse.csr_array:
    """Return the adjacency matrix with mean weight 1, so that no result depends on their unit."""
    return scale_to_unit_mean(graph.adjacency) if graph.weighted else graph.adjacency
