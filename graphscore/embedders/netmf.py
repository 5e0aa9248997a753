"""NetMF on groups of context nodes, in time linear in the size of the graph."""

from itertools import batched
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.factorization import costs
from graphscore.embedders.factorization.base import (
    SHARED_DIMENSION,
    Factorization,
    get_scaled_adjacency,
)
from graphscore.graphs.graph import Graph
from graphscore.kernels.jit import kernel
from graphscore.kernels.rows import allocate_padded_zeros
from graphscore.linalg.dense import (
    compute_column_means,
    compute_gram,
    map_row_blocks,
    normalize_rows,
    reuse_block,
    transform_rows,
)
from graphscore.linalg.sparse_products import SparseOperator, invert_nonzero, scale_matrix, sum_rows
from graphscore.linalg.svd import decompose_gram
from graphscore.parameters import Integer

_BLOCK_COLUMNS = 128
_BLOCKS_PER_MERGE = 4
_SINGULAR_VALUE_POWER = 0.75
_REFINEMENT_SWEEPS = 3
_MIN_VARIANCE = 0.01
_NOISE_SCALE = 1e-6


class NetMF(Factorization):
    """NetMF (Qiu, Dong, Ma, Li, Wang and Tang, WSDM 2018), with grouped contexts.

    Factorizes ln(1 + S / negatives), where S_ig is how much more often a short walk from node i
    visits the group g than a random node's walk does. Groups are small communities around random
    centers. S is computed and merged a block of columns at a time, in O(nd) memory.

    Examples
    --------
    >>> from graphscore.graphs.karate import load_karate
    >>> NetMF(window=5).embed(load_karate(), 8).shape
    (34, 8)
    """

    name: ClassVar[str] = "netmf"
    search_space: ClassVar[SearchSpace] = {
        "window": Interval(1, 20, log=True),
        "negatives": Interval(0.01, 10.0, log=True),
        "smoothing": Interval(0.0, 3.0),
    }

    window: Annotated[Integer, Field(ge=1, le=1000)] = 8
    """Steps of the walks. As in skip-gram, step t has the weight `window` + 1 − t."""
    negatives: Annotated[float, Field(ge=1e-3, le=1e3)] = 0.1
    """S is divided by this, as by skip-gram's number of negative samples."""
    smoothing: Annotated[float, Field(ge=0, le=100)] = 1.0
    """The weight with which the mean of the neighbors' vectors is added to each vector."""
    groups: Annotated[Integer, Field(ge=1, le=2**20)] | None = None
    """Context groups. By default 512 at 10,000 nodes, growing as the tenth root of the node count,
    and at least four per component of the vectors."""

    def estimate_seconds(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the single-threaded time."""
        rank = self.get_computed_dimension(n_nodes, dimension)
        block_count = self._count_groups(n_nodes, rank) / _BLOCK_COLUMNS
        product = costs.estimate_product_seconds(n_nodes, n_edges, _BLOCK_COLUMNS)
        # The result of a merge is narrower than its input, which halves the time.
        merge_width = _BLOCK_COLUMNS * min(block_count, _BLOCKS_PER_MERGE) + rank / 4
        merge = 0.5 * costs.estimate_thin_svd_seconds(n_nodes, merge_width)
        return (
            3 * costs.estimate_setup_seconds(n_nodes, n_edges, _BLOCK_COLUMNS)
            + block_count * self.window * product
            + max(block_count / _BLOCKS_PER_MERGE, 1) * merge
        )

    def estimate_bytes(self, n_nodes: int, n_edges: int, dimension: int) -> float:
        """Estimate the peak memory, excluding the graph."""
        rank = self.get_computed_dimension(n_nodes, dimension)
        block_columns = min(self._count_groups(n_nodes, rank), _BLOCKS_PER_MERGE * _BLOCK_COLUMNS)
        result_columns = 1.25 * rank + 2 * rank * (rank > _BLOCK_COLUMNS)
        return 4.2 * n_nodes * (block_columns + _BLOCK_COLUMNS + result_columns) + 80 * n_edges

    def factorize(self, graph: Graph, rank: int, seed: int, threads: int) -> np.ndarray:
        """Accumulate the leading singular vectors of ln(1 + S) over blocks of its columns."""
        adjacency = get_scaled_adjacency(graph)
        degrees = sum_rows(adjacency)
        group_count = self._count_groups(int(np.count_nonzero(degrees)), rank)
        groups = _assign_groups(adjacency, degrees, group_count, seed)
        volumes = np.bincount(groups, degrees, group_count)
        scales = invert_nonzero(volumes) * degrees.sum() / self.negatives
        transition = scale_matrix(adjacency, invert_nonzero(degrees))
        indicator = sparse.csr_array(
            (scales[groups], groups, np.arange(graph.n_nodes + 1)), (graph.n_nodes, group_count)
        )
        first_step = (transition @ indicator).astype(np.float32).tocsc()
        step = SparseOperator(transition, threads)

        # Extra columns keep the components that a later block would lift into the leading ones.
        summary_width = rank + rank // 4
        starts = range(0, group_count, _BLOCK_COLUMNS)
        block_width = min(group_count, _BLOCK_COLUMNS)
        buffers = [
            allocate_padded_zeros(graph.n_nodes, block_width)
            for _ in range(min(len(starts), _BLOCKS_PER_MERGE) + 1)
        ]
        summary: list[np.ndarray] = []
        for batch in batched(starts, _BLOCKS_PER_MERGE, strict=False):
            for index, start in enumerate(batch):
                columns = first_step[:, start : start + _BLOCK_COLUMNS]
                buffers[index], buffers[-1] = self._compute_columns(
                    step, columns, buffers[index], buffers[-1], threads
                )
            inputs = [*summary, *buffers[: len(batch)]]
            if batch[-1] != starts[-1]:
                summary = [_merge_blocks(inputs, summary_width, 1, seed, threads, *summary)]
        first, second = (
            [reuse_block(buffer, rank) for buffer in (buffers[-1], buffers[0])]
            if rank <= block_width
            else [None, None]
        )
        factor = _merge_blocks(inputs, rank, _SINGULAR_VALUE_POWER, seed, threads, first)
        return step(normalize_rows(factor, threads), second, factor, scale=self.smoothing)

    def normalize_vectors(self, vectors: np.ndarray, threads: int) -> np.ndarray:
        """Give the rows equal norms and a root-mean-square distance of about 1 from their mean.

        The first component is nearly constant, so unit rows would be too close together for a
        classifier with a default penalty.
        """
        variance = (
            1 - np.square(compute_column_means(normalize_rows(vectors, threads), threads)).sum()
        )
        vectors *= np.float32(max(variance, _MIN_VARIANCE) ** -0.5)
        return vectors

    def _compute_columns(
        self,
        step: SparseOperator,
        first_step: sparse.csc_array,
        current: np.ndarray,
        spare: np.ndarray,
        threads: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute ln(1 + Σ w_t Pᵗ⁻¹ · first_step) over the steps t, by Horner's rule.

        Return the two buffers, of which the first holds the result.
        """
        entries = first_step.tocsr().tocoo()
        indices = entries.row.astype(np.int64) * current.shape[1] + entries.col
        map_row_blocks(lambda rows: current[rows].fill(0), len(current), threads)
        for power in range(self.window):
            if power:
                current, spare = step(current, spare), current
            weight = 2 * (power + 1) / (self.window * (self.window + 1))
            _add_entries(current.reshape(-1), indices, entries.data, weight)

        def apply_logarithm(rows: slice) -> None:
            block = current[rows]
            np.log(np.add(block, np.float32(1), out=block), out=block)

        map_row_blocks(apply_logarithm, len(current), threads)
        return current, spare

    def _count_groups(self, n_nodes: int, rank: int) -> int:
        block_count = 4 * (n_nodes / 10_000) ** 0.1 * min(rank / SHARED_DIMENSION, 1) ** 0.5
        default = max(_BLOCK_COLUMNS * round(max(block_count, 1)), 4 * rank)
        return min(self.groups or default, n_nodes)


def _merge_blocks(
    blocks: list[np.ndarray],
    rank: int,
    power: float,
    seed: int,
    threads: int,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Return UΣ^power of `blocks` side by side, plus a faint random projection of them.

    A small component can be orthogonal to every leading singular vector. The projection gives its
    nodes similar vectors instead of zeros.
    """
    weights = decompose_gram(compute_gram(blocks, threads), rank, power)
    noise = np.random.default_rng(seed).standard_normal(weights.shape)
    return transform_rows(blocks, weights + _NOISE_SCALE * noise, threads, out)


def _assign_groups(
    adjacency: sparse.csr_array, degrees: np.ndarray, group_count: int, seed: int
) -> np.ndarray:
    """Draw centers with probability rising as √degree, and grow one group around each."""
    rng = np.random.default_rng(seed)
    priorities = np.sqrt(degrees) / rng.exponential(size=len(degrees))
    centers = np.argsort(-priorities, stable=True)[:group_count].astype(np.int32)
    groups = np.full(len(degrees), -1, np.int32)
    offsets = adjacency.indptr.astype(np.int64)
    targets = np.require(adjacency.indices, np.int32, ["C", "W"])
    _grow_groups(offsets, targets, centers, groups, np.empty_like(groups))
    is_movable = degrees > 0
    is_movable[centers] = False
    arrays = offsets, targets, np.require(adjacency.data, None, ["C", "W"]), degrees, is_movable
    for _ in range(_REFINEMENT_SWEEPS):
        volumes = np.bincount(groups, degrees, group_count)
        _move_nodes(*arrays, groups, volumes, np.zeros(group_count))
    return groups


@kernel(allocates=False)
def _add_entries(
    values: np.ndarray, indices: np.ndarray, addends: np.ndarray, factor: float
) -> None:
    for entry in range(len(indices)):
        values[indices[entry]] += factor * addends[entry]


@kernel(allocates=False)
def _grow_groups(
    offsets: np.ndarray,
    targets: np.ndarray,
    centers: np.ndarray,
    groups: np.ndarray,
    queue: np.ndarray,
) -> None:
    """Search breadth-first from all centers. Components without one join the groups in turn."""
    for group in range(len(centers)):
        groups[centers[group]], queue[group] = group, centers[len(centers) - 1 - group]
    head, tail, component_count = 0, len(centers), 0
    for root in range(-1, len(groups)):
        if root >= 0 and groups[root] < 0:
            groups[root], queue[tail] = component_count % len(centers), root
            tail, component_count = tail + 1, component_count + 1
        while head < tail:
            node, head = queue[head], head + 1
            for arc in range(offsets[node], offsets[node + 1]):
                if groups[targets[arc]] < 0:
                    groups[targets[arc]], queue[tail] = groups[node], targets[arc]
                    tail += 1


@kernel(allocates=False)
def _move_nodes(
    offsets: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    degrees: np.ndarray,
    is_movable: np.ndarray,
    groups: np.ndarray,
    volumes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Move each node to the group that maximizes its edge weight to the group, per volume."""
    for node in range(len(groups)):
        if not is_movable[node]:
            continue
        volumes[groups[node]] = max(volumes[groups[node]] - degrees[node], 0.0)
        for arc in range(offsets[node], offsets[node + 1]):
            sums[groups[targets[arc]]] += weights[arc]
        best_group, best_score = groups[node], 0.0
        for arc in range(offsets[node], offsets[node + 1]):
            group = groups[targets[arc]]
            score, sums[group] = sums[group] / (volumes[group] + degrees[node]), 0.0
            if score > best_score:
                best_group, best_score = group, score
        groups[node] = best_group
        volumes[best_group] += degrees[node]
