"""Laplacian eigenmaps of the regularized graph."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.sparse.csgraph import connected_components

from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.factorization import costs
from graphscore.embedders.factorization.base import Factorization, get_scaled_adjacency
from graphscore.graphs.graph import Graph
from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.linalg.dense import compute_gram, draw_random_block, reuse_block, transform_rows
from graphscore.linalg.sparse_products import SparseOperator, invert_nonzero, scale_matrix, sum_rows
from graphscore.linalg.svd import decompose_gram, orthonormalize
from graphscore.parameters import Integer, NonNegative

_MAX_GROWTH = 300.0
"""The largest factor by which one filter may amplify a component, so that float32 suffices."""
_MAX_DEGREE, _TYPICAL_DEGREE = 16, 9
_MIN_EIGENVALUE = 0.05


class Spectral(Factorization):
    """Laplacian eigenmaps (Belkin and Niyogi, 2003), with degree regularization.

    The vectors are the leading eigenvectors of (D + τI)^(−½) A (D + τI)^(−½) after the first, with
    rows of norm 1. They are computed by a fixed number of Chebyshev-filtered subspace iterations,
    in O(md + nd²) time. A component with less than 1/d of the nodes would use up an eigenvector,
    so its nodes share one random vector instead.

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> Spectral().embed(load_karate(), 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "spectral"
    search_space: ClassVar[SearchSpace] = {
        "regularization": Interval(0.005, 2.0, log=True),
        "sharpness": Interval(0.0, 4.0),
    }

    regularization: NonNegative = 0.02
    """τ, in units of the mean edge weight."""
    sharpness: Annotated[float, Field(ge=0, le=4)] = 2.0
    """Each eigenvector is scaled by (λ / (1.01 − λ)^¼) to this power, which favors smooth ones.
    0 weights all equally, as the original method does."""
    iterations: Annotated[Integer, Field(ge=1, le=1000)] = 4
    """Filtered subspace iterations. More give more accurate trailing eigenvectors."""

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded time."""
        width = 1.125 * self.get_computed_dimension(n_nodes, dimension)
        products = _TYPICAL_DEGREE * costs.estimate_product_seconds(n_nodes, n_edges, width)
        iteration = products + 1.6 * costs.estimate_thin_svd_seconds(n_nodes, width)
        return costs.estimate_setup_seconds(n_nodes, n_edges, width) + self.iterations * iteration

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        return 9.5 * n_nodes * (self.get_computed_dimension(n_nodes, dimension) + 32) + 50 * n_edges

    def factorize(self, graph: Graph, rank: int, seed: int, threads: int) -> np.ndarray:
        """Return the eigenvectors of the large components, and random vectors for the others."""
        adjacency = get_scaled_adjacency(graph)
        # On a symmetric matrix, strong components are components, and need no transposition.
        _, components = connected_components(adjacency, connection="strong")
        sizes, connected_count = np.bincount(components), np.count_nonzero(~graph.isolated)
        is_large = sizes >= max(connected_count / rank, 3)
        is_included = is_large[components]
        other_nodes = np.flatnonzero(~is_included & ~graph.isolated)
        # The reserved columns are evenly spaced, so that every truncation has its share of them.
        share = min(1.5 * len(other_nodes) / connected_count, 0.5)
        is_reserved = np.diff(np.floor(share * np.arange(rank + 1))) > 0

        scales = np.sqrt(invert_nonzero(sum_rows(adjacency) + self.regularization)) * is_included
        multiply = SparseOperator(scale_matrix(adjacency, scales, scales), threads)
        first = int(is_large.sum() == 1)
        stop = first + rank - int(is_reserved.sum())
        block = draw_random_block(graph.n_nodes, max(rank, stop + stop // 10), seed, threads)
        block[~is_included] = 0
        values, rotation, basis, spare = _compute_ritz_pairs(
            multiply, block, self.iterations, threads
        )
        # The floor keeps the vectors of a graph with no other positive eigenvalue, such as a star.
        values = np.clip(values[first:stop], _MIN_EIGENVALUE, 1)
        weights = (values / (1.01 - values) ** 0.25) ** self.sharpness
        matrix = np.zeros((len(rotation), rank))
        matrix[:, ~is_reserved] = rotation[:, first:stop] * (weights / weights[0])
        block = transform_rows([basis], matrix, threads, out=reuse_block(spare, rank))

        labels, indices = np.unique(components[other_nodes], return_inverse=True)
        noise = np.random.default_rng(seed).standard_normal((len(labels), rank), np.float32)
        block[other_nodes, :rank] = (noise * np.where(is_reserved, 1, np.float32(0.01)))[indices]
        return block


def _compute_ritz_pairs(
    multiply: SparseOperator, block: np.ndarray, iterations: int, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return N's largest eigenvalues, W and Q with the eigenvectors QW, and a spare block.

    N is symmetric with its spectrum in [−1, 1]. The initial `block` is overwritten.
    """
    spare, cutoff = allocate_padded_zeros(*block.shape), 0.0
    for _ in range(iterations):
        block, spare = _apply_filter(multiply, block, spare, cutoff)
        orthonormalize(block, threads)
        # N + I is positive semi-definite, so its singular values are in the order of N's spectrum.
        gram = compute_gram([multiply(block, spare, block)], threads)
        values = np.sqrt(np.maximum(np.linalg.eigvalsh(gram)[::-1], 0)) - 1
        cutoff = float(np.clip(values[-1], -0.5, 0.99))
    return values, decompose_gram(gram, len(gram), 1), block, spare


def _apply_filter(
    multiply: SparseOperator, block: np.ndarray, spare: np.ndarray, cutoff: float
) -> tuple[np.ndarray, np.ndarray]:
    """Apply a Chebyshev polynomial that damps the eigenvalues in [−1, cutoff].

    Return the two buffers, of which the first holds the result.
    """
    center, radius = (cutoff - 1) / 2, (cutoff + 1) / 2
    degree = int(
        np.clip(np.arccosh(_MAX_GROWTH) / np.arccosh((1 - center) / radius), 1, _MAX_DEGREE)
    )
    previous, current = block, multiply(block, spare, scale=1 / radius, shift=-center)
    for _ in range(degree - 1):
        previous, current = current, multiply(current, previous, previous, -1, 2 / radius, -center)
    return current, previous
