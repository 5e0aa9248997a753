"""Truncated SVD of the degree-normalized adjacency matrix, for recommendation."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.factorization.base import get_scaled_adjacency
from graphscore.graphs.graph import Graph
from graphscore.kernels.threads import limit_blas_threads
from graphscore.linalg.dense import transform_rows
from graphscore.linalg.sparse_products import SparseOperator, scale_matrix
from graphscore.linalg.svd import compute_randomized_svd
from graphscore.parameters import Fraction, Integer

# Extra components make the trailing ones of a small rank converge.
_EXTRA_RANK = 8
# A component whose singular value equals the first discarded one keeps this fraction of it.
_MIN_SHRINKAGE_FACTOR = 0.01


class SVD(Embedder):
    """Vectors whose dot products are a low-rank approximation of the adjacency matrix.

    The matrix is normalized by powers of the degrees before the truncation and scaled back
    afterwards, so hubs do not dominate the components, while popular items still score higher.
    In a bipartite graph, a user's dot products with the items rank them. Any other graph gets the
    components with positive eigenvalues. The time is O(md + nd²).

    Examples
    --------
    >>> graph = Graph.from_edges([("ann", 1), ("ann", 2), ("bob", 2)], bipartite=True)
    >>> vectors = SVD(shrinkage=0).embed(graph, 2)
    >>> np.abs(vectors[:2] @ vectors[2:].T).round(3).tolist()
    [[1.0, 1.0], [0.0, 1.0]]
    """

    name: ClassVar[str] = "svd"
    uses_direction: ClassVar[bool] = False
    vector_similarity: ClassVar[Literal["cosine", "dot", "euclidean"]] = "dot"
    search_space: ClassVar[SearchSpace] = {
        "normalization": Interval(0.0, 0.6),
        "shrinkage": Interval(0.0, 1.0),
    }

    normalization: Fraction = 0.25
    """The exponent of the degrees by which rows and columns are divided."""
    shrinkage: Fraction = 1.0
    """Each singular value σ is multiplied by 1 − shrinkage · (τ/σ)², where τ is the largest
    discarded one. It damps the components that are mostly noise."""
    weight_exponent: Fraction = 0.25
    """The power to which edge weights are raised: 0 ignores them, and 1 leaves them unchanged."""
    iterations: Annotated[Integer, Field(ge=1, le=1000)] = 6
    """Subspace iterations. More give more accurate trailing components."""

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded time on a bipartite graph."""
        rank = dimension + 2 * _EXTRA_RANK
        per_iteration = rank * (3e-10 * n_edges + 4e-11 * n_nodes * rank)
        return 0.005 + 1e-7 * n_edges + (self.iterations + 2) * per_iteration

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        return 28.0 * n_nodes * (dimension + 2 * _EXTRA_RANK) + 100 * n_edges

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Factorize the normalized matrix, shrink the components and undo the normalization."""
        adjacency = get_scaled_adjacency(graph).copy()
        adjacency.data **= self.weight_exponent
        # Adding 1 keeps small connected components from taking one singular vector each.
        scales = (adjacency.sum(axis=1) + 1) ** self.normalization
        matrix = scale_matrix(adjacency, 1 / scales, 1 / scales)
        with limit_blas_threads(1):
            if graph.sides is None:
                basis, values = self._decompose_symmetric(matrix, dimension + 1, seed, threads)
            else:
                user_count = int(np.sum(graph.sides == 0))
                matrix = matrix[:user_count, user_count:]
                basis, values = self._decompose_rectangular(matrix, dimension + 1, seed, threads)
        retained, threshold = values[:dimension], values[dimension]
        ratios = np.divide(threshold, retained, out=np.zeros_like(retained), where=retained > 0)
        factors = np.maximum(1 - self.shrinkage * ratios**2, _MIN_SHRINKAGE_FACTOR)
        vectors = basis[:, :dimension] * np.sqrt(retained * factors).astype(np.float32)
        vectors *= scales[:, None].astype(np.float32)
        return vectors

    def _decompose_rectangular(
        self, matrix: sparse.csr_array, rank: int, seed: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the left singular vectors above the right ones, and the singular values."""
        multiply, transposed = SparseOperator(matrix, threads), SparseOperator(matrix.T, threads)
        left = compute_randomized_svd(
            multiply,
            transposed,
            matrix.shape[0],
            rank + _EXTRA_RANK,
            0,
            self.iterations,
            seed,
            threads,
        )
        right = transposed(left)[:, :rank]
        values = np.sqrt(np.einsum("ij,ij->j", right, right, dtype=np.float64))
        right /= np.where(values > 0, values, 1)
        return np.vstack([left[:, :rank], right]), values

    def _decompose_symmetric(
        self, matrix: sparse.csr_array, rank: int, seed: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the eigenvectors with the largest eigenvalues, and those clipped at 0."""
        multiply = SparseOperator(matrix, threads)
        # Up to half of the eigenvalues of largest magnitude are negative.
        basis = compute_randomized_svd(
            multiply, multiply, matrix.shape[0], 2 * rank, 0, self.iterations, seed, threads
        )
        values, rotation = np.linalg.eigh((basis.T @ multiply(basis)).astype(np.float64))
        vectors = transform_rows([basis], rotation[:, ::-1][:, :rank], threads)
        return vectors, np.maximum(values[::-1][:rank], 0)
