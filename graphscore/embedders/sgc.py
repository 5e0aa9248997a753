"""SGC: node features smoothed over the graph, without labels or training."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.factorization import costs
from graphscore.embedders.factorization.base import Factorization, get_scaled_adjacency
from graphscore.graphs.graph import Graph
from graphscore.limits import check_memory
from graphscore.linalg.sparse_products import (
    SparseOperator,
    invert_nonzero,
    pad_columns,
    scale_matrix,
)
from graphscore.linalg.svd import compute_randomized_svd, compute_thin_svd
from graphscore.parameters import Integer

_BYTES_PER_VALUE = 48.0
_MIN_DIRECTION_RANK = 5
"""Fewer principal components than this are followed by a constant one."""


class SGC(Factorization):
    """Simple graph convolution (Wu, Souza, Zhang, Fifty, Yu and Weinberger, ICML 2019).

    Returns the principal components of SᵏX for the node features X and
    S = (D + I)^(−½)(A + I)(D + I)^(−½). Non-negative sparse features, such as word counts, get
    inverse-frequency weights and rows of norm 1; others are standardized by column. Wide features
    are reduced before they are propagated.

    Examples
    --------
    >>> import graphscore as gs
    >>> graph = gs.with_attributes(gs.datasets.load("karate"), features=np.eye(34))
    >>> SGC().embed(graph, 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "sgc"
    needs_features: ClassVar[bool] = True
    search_space: ClassVar[SearchSpace] = {"steps": Interval(1, 6), "concatenate": [False, True]}

    steps: Annotated[Integer, Field(ge=0, le=100)] = 2
    """k, the number of propagation steps."""
    concatenate: bool = False
    """Use X, SX, …, SᵏX side by side, as SIGN does. This keeps each node's own features, which
    matter when neighbors tend to differ."""

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded time for wide, sparse features."""
        width = 2 * self.get_computed_dimension(n_nodes, dimension)
        final_width = width * (1 + self.steps * self.concatenate)
        return (
            costs.estimate_setup_seconds(n_nodes, n_edges, 2 * width)
            + self.steps * costs.estimate_product_seconds(n_nodes, n_edges, width)
            + 3 * costs.estimate_thin_svd_seconds(n_nodes, 1.1 * width)
            + 0.6 * costs.estimate_thin_svd_seconds(n_nodes, final_width)
        )

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        block_count = 3 + self.steps * self.concatenate
        return (
            9.0 * n_nodes * self.get_computed_dimension(n_nodes, dimension) * block_count
            + 100 * n_edges
        )

    def factorize(self, graph: Graph, rank: int, seed: int, threads: int) -> np.ndarray:
        """Propagate the features and return their principal components."""
        assert graph.features is not None
        with_loops = get_scaled_adjacency(graph) + sparse.eye_array(graph.n_nodes, format="csr")
        scales = with_loops.sum(axis=1) ** -0.5
        step = SparseOperator(scale_matrix(with_loops, scales, scales), threads)
        blocks = [reduce_features(graph.features, 2 * rank, seed, threads)]
        for _ in range(self.steps):
            blocks = [*blocks[: len(blocks) * self.concatenate], step(blocks[-1])]
        for block in blocks:
            block -= block.mean(axis=0, dtype=np.float64).astype(np.float32)
        components = compute_thin_svd(blocks, rank, 1, threads)
        if (count := np.count_nonzero(components.any(axis=0))) < min(_MIN_DIRECTION_RANK, rank):
            # Normalization would discard the norms, which are much of what a few features hold.
            components[:, count] = np.linalg.norm(components) / np.sqrt(len(components))
        return components


def reduce_features(features: sparse.csr_array, width: int, seed: int, threads: int) -> np.ndarray:
    """Return the scaled features as a centered, padded block of at most `width` columns."""
    row_count, column_count = features.shape
    check_memory(f"scaling {features.nnz:,} feature values", _BYTES_PER_VALUE * features.nnz)
    features = features.astype(np.float64)
    is_counts = features.nnz < 0.25 * row_count * column_count and not (features.data < 0).any()
    if is_counts:
        frequencies = np.bincount(features.indices, minlength=column_count)
        idf = np.log((1 + row_count) / (1 + frequencies)) + 1
        # A column's unit must not matter, so its nonzero values get a root mean square of 1.
        scales = np.sqrt(frequencies * invert_nonzero(features.power(2).sum(axis=0)))
        features = scale_matrix(features, np.ones(row_count), idf * scales)
        features = scale_matrix(features, invert_nonzero(np.sqrt(features.power(2).sum(axis=1))))
    else:
        means, squares = features.mean(axis=0), features.power(2).mean(axis=0)
        variances = squares - means**2
        deviations = np.sqrt(np.where(variances > 1e-12 * squares, variances, 0))
        features = scale_matrix(features, np.ones(row_count), invert_nonzero(deviations))
        # Centering must precede the conversion to float32, as a mean may dwarf its deviation.
        if features.nnz > 0.25 * row_count * column_count:
            features = sparse.csr_array(features.toarray() - features.mean(axis=0))
    if column_count <= width:
        block = pad_columns(features.toarray())
    else:
        operators = SparseOperator(features, threads), SparseOperator(features.T, threads)
        block = compute_randomized_svd(*operators, row_count, width, 1, 2, seed, threads)
    block -= block.mean(axis=0, dtype=np.float64).astype(np.float32)
    return block
