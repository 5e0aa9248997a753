"""HOPE: a truncated SVD of a proximity matrix that is applied as an operator, never stored."""

from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import sparse

from graphscore.embedders.core.direction import DirectedEmbedder
from graphscore.embedders.core.search_space import SearchSpace
from graphscore.embedders.factorization import costs
from graphscore.errors import FitError
from graphscore.graphs.graph import Graph
from graphscore.kernels.threads import limit_blas_threads
from graphscore.linalg.eigensolver import (
    compute_leading_eigenpairs,
    create_product_operator,
)
from graphscore.linalg.sparse_products import Operator, invert_nonzero
from graphscore.linalg.svd import compute_randomized_svd
from graphscore.parameters import Positive

_MAX_KATZ_ORDER = 2000
_DEFAULT_TOLERANCE = 1e-4
_RANDOMIZED_ITERATIONS = 2


class HOPE(DirectedEmbedder):
    """High-order proximity preserved embedding (Ou, Cui, Pei, Zhang and Zhu, KDD 2016).

    Minimizes ‖S − XYᵀ‖ with the rank-d/2 SVD S ≈ UΣVᵀ, and returns [U√Σ, V√Σ]: each node's source
    vector, then its target vector. It takes tens of O(md + nd²) iterations and O(nd) memory.

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> HOPE(similarity="katz").embed(load_karate(), 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "hope"
    version: ClassVar[int] = 3
    search_space: ClassVar[SearchSpace] = {
        "similarity": ["common_neighbours", "adamic_adar", "katz"]
    }

    similarity: Literal["common_neighbours", "katz", "adamic_adar"] = "common_neighbours"
    """S is A², or Σ (βA)ᵏ over k ≥ 1, or ADA with D = 1 / (in-degree + out-degree)."""
    decay: Positive | None = None
    """Katz decay β, below 1 / (spectral radius of A). Defaults to 0.5 / ‖A‖₂."""
    tolerance: Annotated[float, Field(ge=1e-10, le=0.1)] | None = _DEFAULT_TOLERANCE
    """Relative residual of each singular pair. The singular value error is about its square.

    None takes a randomized SVD with a fixed number of iterations, which is several times faster.
    """

    @model_validator(mode="after")
    def _check_decay(self) -> Self:
        if self.decay is not None and self.similarity != "katz":
            raise ValueError(f"decay={self.decay:g} applies only to similarity='katz'")
        return self

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded training time."""
        columns = min(0.625 * dimension + 12, n_nodes)
        order = 10 if self.similarity == "katz" else 1
        if self.tolerance is None:
            product = costs.estimate_product_seconds(n_nodes, n_edges, columns)
            return 14 * order * product + 6 * costs.estimate_thin_svd_seconds(n_nodes, columns)
        sparse_work = 2e-8 * (n_edges + n_nodes) * order
        # Larger graphs have smaller gaps between singular values, so they need more iterations.
        steps = max(n_nodes / 10_000, 1) ** 0.4
        return 0.005 + steps * columns * (sparse_work + 1.5e-9 * n_nodes * columns)

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        return (
            n_nodes * (64.0 * min(0.625 * dimension + 12, n_nodes) + 4 * dimension) + 64 * n_edges
        )

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Compute the source and target vectors of each node."""
        with limit_blas_threads(1):
            return self._factorize(graph, dimension, seed, threads)

    def _factorize(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        half = (dimension + 1) // 2
        rank = min(half, graph.n_nodes)
        # Weights are scaled to at most 1, so that their fourth powers stay in range.
        max_weight = graph.adjacency.data.max()
        matrix = graph.adjacency / max_weight
        beta = self._compute_scaled_beta(matrix, max_weight, threads, rng)
        forward = self._create_proximity_operator(matrix, beta, threads)
        backward = (
            self._create_proximity_operator(matrix.T, beta, threads) if graph.directed else forward
        )
        size = graph.n_nodes, rank
        if self.tolerance is None:
            sources, values, targets = _approximate_svd(forward, backward, *size, seed, threads)
        elif graph.directed or self.similarity == "katz":
            sources, values, targets = _compute_svd(forward, backward, *size, self.tolerance, rng)
        else:
            values, targets = compute_leading_eigenpairs(forward, *size, self.tolerance, rng)
            sources = targets
        values[values < 1e-12 * values[0]] = 0
        signs = np.sign(targets[np.abs(targets).argmax(axis=0), np.arange(rank)])
        weight_exponent = {"common_neighbours": 2, "adamic_adar": 1, "katz": 0}[self.similarity]
        scales = signs * np.sqrt(values) * max_weight ** (weight_exponent / 2)
        vectors = np.zeros((graph.n_nodes, 2 * half), np.float32)
        vectors[:, :rank], vectors[:, half : half + rank] = sources * scales, targets * scales
        return vectors[:, :dimension]

    def _compute_scaled_beta(
        self, matrix: sparse.sparray, max_weight: float, threads: int, rng: np.random.Generator
    ) -> float:
        """Compute the Katz β for `matrix`, whose weights were divided by `max_weight`."""
        if self.similarity != "katz":
            return 0
        if self.decay is not None:
            return self.decay * max_weight
        products = (
            create_product_operator(matrix, threads),
            create_product_operator(matrix.T, threads),
        )
        return (
            0.5
            / _compute_svd(
                *products, matrix.shape[0], 1, self.tolerance or _DEFAULT_TOLERANCE, rng
            )[1][0]
        )

    def _create_proximity_operator(
        self, matrix: sparse.sparray, beta: float, threads: int
    ) -> Operator:
        if self.similarity == "katz":
            step = create_product_operator(matrix * beta, threads)
            return lambda block: _sum_katz_series(step, block, (self.tolerance or 0.1) / 100)
        first = second = create_product_operator(matrix, threads)
        if self.similarity == "adamic_adar":
            degrees = matrix.sum(axis=0) + matrix.sum(axis=1)
            inverse = np.divide(1, degrees, out=np.zeros(len(degrees)), where=degrees > 0)
            first = create_product_operator(sparse.diags_array(inverse) @ matrix, threads)
        return lambda block: second(first(block))


def _compute_svd(
    forward: Operator,
    backward: Operator,
    size: int,
    rank: int,
    tolerance: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute U, Σ and V of the operator `forward`, whose transpose is `backward`."""
    _, right = compute_leading_eigenpairs(
        lambda block: backward(forward(block)), size, rank, tolerance, rng
    )
    left = forward(right)
    values = np.linalg.norm(left, axis=0)
    return left / np.maximum(values, 1e-300), values, right


def _approximate_svd(
    forward: Operator, backward: Operator, size: int, rank: int, seed: int, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the same as `_compute_svd`, from a randomized SVD in float32."""
    operators = (lambda block, _: backward(block)), (lambda block, _: forward(block))
    right = compute_randomized_svd(*operators, size, rank, 0, _RANDOMIZED_ITERATIONS, seed, threads)
    left = forward(right)[:, :rank]
    values = np.sqrt(np.einsum("ij,ij->j", left, left, dtype=np.float64))
    return left * invert_nonzero(values).astype(np.float32), values, right[:, :rank]


def _sum_katz_series(step: Operator, block: np.ndarray, tolerance: float) -> np.ndarray:
    term = step(block)
    total = term.copy()
    scale = np.einsum("ij,ij->j", term, term)
    for _ in range(_MAX_KATZ_ORDER):
        term = step(term)
        total += term
        squares = np.einsum("ij,ij->j", term, term)
        if (squares <= tolerance**2 * scale).all():
            return total
        if not float(squares.max()) < 1e60 * float(scale.max()):
            break
    raise FitError(
        "hope decay is too large: the Katz series does not converge. decay must be well "
        "below 1 / (spectral radius of the adjacency matrix); omit it to use the default"
    )
