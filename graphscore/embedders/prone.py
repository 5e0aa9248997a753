"""ProNE: a sparse factorization, refined by spectral propagation."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.factorization import costs
from graphscore.embedders.factorization.base import Factorization, get_scaled_adjacency
from graphscore.graphs.graph import Graph
from graphscore.kernels.threads import map_blocks
from graphscore.linalg.dense import normalize_rows, reuse_block
from graphscore.linalg.propagation import SpectralFilter
from graphscore.linalg.sparse_products import SparseOperator, invert_nonzero, sum_rows
from graphscore.linalg.svd import compute_thin_svd, sample_range
from graphscore.parameters import Integer


class ProNE(Factorization):
    """ProNE (Zhang, Dong, Wang, Tang and Ding, IJCAI 2019).

    Factorizes the log transition probabilities of the edges, less those of negative samples, and
    applies a band-pass filter of the graph to the result. It takes O(md + nd²) time.

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> ProNE().embed(load_karate(), 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "prone"
    search_space: ClassVar[SearchSpace] = {"mu": Interval(0.0, 0.6), "theta": Interval(0.1, 1.5)}

    mu: Annotated[float, Field(ge=0, le=2)] = 0.2
    """The Laplacian eigenvalue at the center of the filter's band."""
    theta: Annotated[float, Field(gt=0, le=4)] = 0.5
    """The sharpness of the filter."""
    iterations: Annotated[Integer, Field(ge=0, le=100)] = 3
    """Power iterations of the randomized SVD."""

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded time."""
        width = 1.125 * self.get_computed_dimension(n_nodes, dimension)
        return (
            costs.estimate_setup_seconds(n_nodes, n_edges, width)
            + (2 * self.iterations + 7) * costs.estimate_product_seconds(n_nodes, n_edges, width)
            + (self.iterations + 3) * costs.estimate_thin_svd_seconds(n_nodes, width)
        )

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        return (
            9.5 * n_nodes * (self.get_computed_dimension(n_nodes, dimension) + 32) + 100 * n_edges
        )

    def factorize(self, graph: Graph, rank: int, seed: int, threads: int) -> np.ndarray:
        """Factorize the edge matrix and propagate its factor."""
        adjacency = get_scaled_adjacency(graph)
        with ThreadPoolExecutor(min(threads, 2)) as pool:
            filter_future = pool.submit(SpectralFilter, adjacency, threads, self.mu, self.theta)
            arguments = adjacency, graph.weighted, threads
            operators = pool.submit(_create_edge_operators, *arguments).result()
        sample, basis = sample_range(
            *operators, graph.n_nodes, rank, self.iterations, seed, threads
        )
        del operators
        block = compute_thin_svd([sample], rank, 0.5, threads, out=reuse_block(basis, rank))
        normalize_rows(block, threads)
        return filter_future.result()(block, reuse_block(sample, rank), rank)


def _create_edge_operators(
    adjacency: sparse.csr_array, is_weighted: bool, threads: int
) -> tuple[SparseOperator, SparseOperator]:
    """Return F and Fᵀ, where F_ij = max(ln(P_ij / q_j), 0) on edges and q_j ∝ (Σ_i P_ij)^0.75."""
    inverse_degrees = invert_nonzero(sum_rows(adjacency))
    noise = (adjacency @ inverse_degrees) ** 0.75
    with np.errstate(divide="ignore"):  # only for isolated nodes, which no entry reads
        row_addends = np.log(inverse_degrees).astype(np.float32)
        column_addends = -np.log(noise / noise.sum()).astype(np.float32)
    log_weights = np.log(adjacency.data + 1e-300).astype(np.float32) if is_weighted else 0

    def create_operator(addends: tuple[np.ndarray, np.ndarray]) -> SparseOperator:
        # A is symmetric, so Fᵀ has the pattern of F and needs no transposition.
        values = addends[1].take(adjacency.indices)
        values += np.repeat(addends[0], np.diff(adjacency.indptr))
        values += log_weights
        # Without the floor, the lightest edges would have the entries of largest magnitude.
        np.maximum(values, 0, out=values)
        matrix = sparse.csr_array((values, adjacency.indices, adjacency.indptr), adjacency.shape)
        return SparseOperator(matrix, threads)

    pairs = (row_addends, column_addends), (column_addends, row_addends)
    forward, backward = map_blocks(create_operator, pairs, min(threads, 2))
    return forward, backward
