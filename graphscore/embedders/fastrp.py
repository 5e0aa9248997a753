"""FastRP: random projections of the powers of the transition matrix."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.factorization import costs
from graphscore.embedders.factorization.base import get_scaled_adjacency
from graphscore.graphs.graph import Graph
from graphscore.linalg.dense import (
    compute_column_means,
    compute_inverse_norms,
    draw_random_block,
    map_row_blocks,
)
from graphscore.linalg.sparse_products import SparseOperator, invert_nonzero, scale_matrix, sum_rows
from graphscore.parameters import NonNegative

_SPARSITY = 3


class FastRP(Embedder):
    """FastRP (Chen, Sultan, Tian, Chen and Skiena, CIKM 2019).

    Returns Σ w_k · unit(PᵏDᵝR) for a sparse random sign matrix R, with standardized columns. It is
    the cheapest method, at O(md) time, and needs a large dimension.

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> FastRP(power_weights=[0, 1, 1]).embed(load_karate(), 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "fastrp"
    uses_direction: ClassVar[bool] = False
    search_space: ClassVar[SearchSpace] = {"degree_exponent": Interval(-1.0, 0.5)}

    power_weights: Annotated[tuple[NonNegative, ...], Field(max_length=100)] = (
        0,
        1,
        1,
        1,
        1,
        2,
        2,
        4,
    )
    """The weights w_k of the powers k = 1, 2, …"""
    degree_exponent: Annotated[float, Field(ge=-2, le=2)] = -0.25
    """β. Negative values reduce the influence of hubs."""

    @model_validator(mode="after")
    def _validate_weights(self) -> Self:
        if not any(self.power_weights):
            raise ValueError(
                f"power_weights must include a positive value, got {list(self.power_weights)}"
            )
        return self

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded time."""
        step = (
            costs.estimate_product_seconds(n_nodes, n_edges, dimension) + 1e-9 * n_nodes * dimension
        )
        return (
            costs.estimate_setup_seconds(n_nodes, n_edges, dimension)
            + len(self.power_weights) * step
        )

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        return 13.0 * n_nodes * (dimension + 16) + 50 * n_edges

    def train(self, graph: Graph, dimension: int, seed: int, threads: int) -> np.ndarray:
        """Propagate the random matrix, and sum its normalized powers."""
        adjacency = get_scaled_adjacency(graph)
        degrees = sum_rows(adjacency)
        step = SparseOperator(scale_matrix(adjacency, invert_nonzero(degrees)), threads)
        scales = (np.maximum(degrees, 1e-6) ** self.degree_exponent).astype(np.float32)[:, None]
        current, spare = draw_random_block(graph.n_nodes, dimension, seed, threads), None
        total = np.zeros((graph.n_nodes, dimension), np.float32)

        def sparsify(rows: slice) -> None:
            is_nonzero = np.abs(current[rows]) < 0.5 / _SPARSITY
            current[rows] = np.copysign(is_nonzero * scales[rows], current[rows])

        def accumulate(rows: slice) -> None:
            block = current[rows, :dimension]
            total[rows] += block * (np.float32(weight) * compute_inverse_norms(block))

        map_row_blocks(sparsify, graph.n_nodes, threads)
        for weight in np.divide(self.power_weights, max(self.power_weights)):
            current, spare = step(current, spare), current
            if weight:
                map_row_blocks(accumulate, graph.n_nodes, threads)
        return _standardize_columns(total, threads)


def _standardize_columns(vectors: np.ndarray, threads: int) -> np.ndarray:
    """Give each column mean 0 and variance 1 in place, unless it is constant."""
    means = compute_column_means(vectors, threads).astype(np.float32)

    def center(rows: slice) -> np.ndarray:
        vectors[rows] -= means
        return np.einsum("ij,ij->j", vectors[rows], vectors[rows])

    def rescale(rows: slice) -> None:
        vectors[rows] *= scales

    variances = np.sum(map_row_blocks(center, len(vectors), threads), axis=0) / len(vectors)
    scales = invert_nonzero(np.sqrt(variances * (variances > 1e-10)))
    map_row_blocks(rescale, len(vectors), threads)
    return vectors
