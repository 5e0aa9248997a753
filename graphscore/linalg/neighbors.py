"""Exact top-k search by cosine, dot product or Euclidean distance.

Quantized products give an upper bound on the score of every pair. Only a pair whose bound reaches
the query's k-th best score so far is evaluated in float64, so the filter never changes the result.
"""

import math
from typing import Literal, NamedTuple, get_args

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy import sparse

from graphscore.errors import InputError
from graphscore.kernels.jit import inline, kernel
from graphscore.kernels.simd import WIDTH, compare_less, fma, load
from graphscore.kernels.threads import map_blocks
from graphscore.linalg.dense import map_row_blocks
from graphscore.linalg.quantized_products import (
    PANEL_SIZE,
    QUANTIZED_NORM,
    TILE_ROWS,
    allocate_codes,
    compute_error_bound,
    multiply_tile,
    quantize_rows,
    transpose_to_panels,
)

type Similarity = Literal["cosine", "dot", "euclidean"]
"""How vectors are compared. The Euclidean similarity is the negated distance."""

SIMILARITIES: tuple[str, ...] = get_args(Similarity.__value__)
_COSINE, _DOT, _EUCLIDEAN = range(3)
_PANEL_MASK = -1 if PANEL_SIZE == 64 else 2**PANEL_SIZE - 1
_BLOCK_ELEMENTS = 2**22
"""Queries and candidates are quantized in blocks of this many components."""


class _Block(NamedTuple):
    """Quantized rows of a matrix."""

    vectors: np.ndarray
    rows: np.ndarray
    codes: np.ndarray
    norms: np.ndarray


class _Heaps(NamedTuple):
    """For each query, a min-heap of its best candidates, and the CSR row of its excluded ones."""

    scores: np.ndarray
    indices: np.ndarray
    excluded_offsets: np.ndarray
    excluded_indices: np.ndarray


def find_top_k(
    vectors: np.ndarray,
    queries: np.ndarray,
    k: int,
    similarity: Similarity = "cosine",
    *,
    candidates: np.ndarray | None = None,
    excluded: sparse.csr_array | None = None,
    threads: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (query, k) indices and similarities of the most similar rows of `vectors`.

    `candidates` holds the unique row indices to search; by default, all. The stored entries of
    `excluded`, of shape (len(queries), len(vectors)), are pairs to omit. Results are sorted by
    decreasing similarity and then by index, and are padded with −1 and NaN if fewer than `k`
    candidates remain. The cosine of a zero vector is 0.
    """
    if queries.shape[1] != vectors.shape[1]:
        raise InputError(f"queries have dimension {queries.shape[1]}, expected {vectors.shape[1]}")
    dtype = np.float32 if vectors.dtype == queries.dtype == np.float32 else np.float64
    vectors = np.require(vectors, dtype, ["C", "W"])
    candidates = np.arange(len(vectors)) if candidates is None else np.sort(candidates)
    if excluded is None:
        excluded = sparse.csr_array((len(queries), len(vectors)))
    scores = np.full((len(queries), k), -np.inf)
    indices = np.full((len(queries), k), -1)
    block_size = max(PANEL_SIZE, _BLOCK_ELEMENTS // vectors.shape[1])
    for start in range(0, len(queries) if len(candidates) else 0, block_size):
        rows = slice(start, start + block_size)
        pairs = excluded[rows].sorted_indices()
        heaps = _Heaps(
            scores[rows],
            indices[rows],
            pairs.indptr.astype(np.int64),
            pairs.indices.astype(np.int64),
        )
        block = np.require(queries[rows], dtype, ["C", "W"])
        _search(vectors, candidates, block, heaps, SIMILARITIES.index(similarity), threads)
        order = np.lexsort((heaps.indices, -heaps.scores))
        scores[rows] = np.take_along_axis(heaps.scores, order, axis=1)
        indices[rows] = np.take_along_axis(heaps.indices, order, axis=1)
    scores[indices < 0] = np.nan
    return indices, 0.0 - np.sqrt(-scores) if similarity == "euclidean" else scores


def _search(
    vectors: np.ndarray,
    candidates: np.ndarray,
    queries: np.ndarray,
    heaps: _Heaps,
    metric: int,
    threads: int,
) -> None:
    """Fill the `heaps` of `queries` from all blocks of `candidates`."""
    dimension = vectors.shape[1]
    # In a random order, a query's heap changes O(k log n) times, even if the rows are sorted.
    shuffled = np.random.default_rng(0).permutation(candidates).astype(np.int64)
    center = np.zeros(dimension)
    if metric == _EUCLIDEAN:  # The error bound is proportional to the norms.
        center[:] = np.median(vectors[shuffled[:255]], axis=0)
    query_block = _create_block(queries, np.arange(len(queries)), center, PANEL_SIZE, threads)
    panels = transpose_to_panels(query_block.codes)

    def search_block(block: _Block) -> None:
        # Dividing by `scale` keeps the float32 bounds from overflowing.
        scale = 1.0 if metric == _COSINE else max(block.norms.max(), query_block.norms.max()) or 1.0
        lengths = np.sign(block.norms) if metric == _COSINE else block.norms / scale
        coefficients = np.zeros((len(lengths), 2), np.float32)
        coefficients[:, 0] = lengths
        if metric == _EUCLIDEAN:
            coefficients[:, 1] = lengths**2 * -(0.5 - 1e-6)
        error_bound = np.float32(compute_error_bound(dimension))
        pairs = block.codes.view(np.int32)

        def search_panel(index: int) -> None:
            workspace = np.zeros((TILE_ROWS + 2, PANEL_SIZE), np.float32)
            _search_panel(
                *(block, pairs, coefficients, query_block, panels[index], index * PANEL_SIZE),
                *(heaps, metric, scale, error_bound, workspace),
            )

        map_blocks(search_panel, range(len(panels)), min(threads, len(panels)))

    block_size = max(TILE_ROWS, _BLOCK_ELEMENTS // dimension)
    for start in range(0, len(shuffled), block_size):
        rows = shuffled[start : start + block_size]
        search_block(_create_block(vectors, rows, center, TILE_ROWS, threads))
    if metric != _EUCLIDEAN:
        _fill_zero_queries(np.flatnonzero(query_block.norms == 0), candidates, heaps)


def _create_block(
    vectors: np.ndarray, rows: np.ndarray, center: np.ndarray, row_multiple: int, threads: int
) -> _Block:
    codes, norms = allocate_codes(len(rows), len(center), row_multiple), np.empty(len(rows))
    map_row_blocks(
        lambda span: quantize_rows(vectors, rows[span], center, codes[span], norms[span]),
        len(rows),
        threads,
    )
    if not (norms < 1e150).all():
        raise InputError("the norms of the vectors must be finite and less than 1e150")
    return _Block(vectors, rows, codes, norms)


def _fill_zero_queries(queries: np.ndarray, candidates: np.ndarray, heaps: _Heaps) -> None:
    """Give the first candidates to `queries`, whose similarity to every candidate is 0."""
    k = heaps.scores.shape[1]
    for query in queries:
        excluded = heaps.excluded_indices[slice(*heaps.excluded_offsets[query : query + 2])]
        first = np.setdiff1d(candidates[: k + len(excluded)], excluded)[:k]
        heaps.indices[query, : len(first)], heaps.scores[query, : len(first)] = first, 0.0


@kernel(allocates=False, reorder=True)
def _search_panel(
    block: _Block,
    pairs: np.ndarray,
    coefficients: np.ndarray,
    queries: _Block,
    panel: np.ndarray,
    first_query: int,
    heaps: _Heaps,
    metric: int,
    scale: float,
    error_bound: np.float32,
    workspace: np.ndarray,
) -> None:
    """Update the heaps of one panel of queries with the candidates of `block`.

    A pair's bound is a · (bound on the cosine) · query factor + b,
    where (a, b) is `coefficients[row]`.
    `workspace` holds a tile of products, then the queries' factors, then their thresholds.
    """
    factors, thresholds = workspace[TILE_ROWS], workspace[TILE_ROWS + 1]
    for lane in range(PANEL_SIZE):
        query = first_query + lane
        if query < len(queries.rows) and (queries.norms[query] > 0 or metric == _EUCLIDEAN):
            norm = queries.norms[query]
            factors[lane] = 1.0 if metric == _COSINE else norm / scale
            thresholds[lane] = _compute_threshold(heaps.scores[query, 0], norm, metric, scale)
        else:
            thresholds[lane] = np.inf
    for start in range(0, len(block.rows), TILE_ROWS):
        multiply_tile(pairs, start, panel, workspace)
        for row in range(start, min(start + TILE_ROWS, len(block.rows))):
            rejected = 0
            for group in range(0, PANEL_SIZE, WIDTH):
                products = load(workspace, (row - start) * PANEL_SIZE + group) + error_bound
                cosines = products * np.float32(QUANTIZED_NORM**-2)
                bounds = fma(
                    cosines * load(factors, group), coefficients[row, 0], coefficients[row, 1]
                )
                rejected |= compare_less(bounds, load(thresholds, group)) << group
            mask = ~rejected & _PANEL_MASK
            while mask:
                lane = trailing_zeros(mask)
                mask &= mask - 1
                query = first_query + lane
                if _push_candidate(block, row, queries, query, heaps, metric):
                    thresholds[lane] = _compute_threshold(
                        heaps.scores[query, 0], queries.norms[query], metric, scale
                    )


@inline
def _compute_threshold(score: float, query_norm: float, metric: int, scale: float) -> float:
    """Convert `score` to the units of the bounds, rounding down by more than float32 does."""
    threshold = score / scale / scale
    if metric == _EUCLIDEAN:  # q·x − |x|²/2 = (|q|² − |q − x|²)/2
        threshold = 0.5 * (threshold + (1 - 1e-9) * (query_norm / scale) ** 2)
    return threshold - 1e-6 * math.fabs(threshold) - 1e-30


@inline
def _push_candidate(
    block: _Block, row: int, queries: _Block, query: int, heaps: _Heaps, metric: int
) -> bool:
    """Compute the exact score of one pair, and return whether it entered the query's heap."""
    index, score = block.rows[row], 0.0
    left, right = queries.vectors[query], block.vectors[index]
    if metric == _EUCLIDEAN:
        for column in range(len(left)):
            score -= (np.float64(left[column]) - right[column]) ** 2
    else:
        for column in range(len(left)):
            score += np.float64(left[column]) * right[column]
        if metric == _COSINE and block.norms[row] > 0:
            score = min(max(score / (queries.norms[query] * block.norms[row]), -1.0), 1.0)
    scores, indices = heaps.scores[query], heaps.indices[query]
    if not _is_worse(scores[0], indices[0], score, index) or _is_excluded(heaps, query, index):
        return False
    parent, child = 0, 1
    while child < len(scores):
        sibling = min(child + 1, len(scores) - 1)
        child += _is_worse(scores[sibling], indices[sibling], scores[child], indices[child])
        if not _is_worse(scores[child], indices[child], score, index):
            break
        scores[parent], indices[parent] = scores[child], indices[child]
        parent, child = child, 2 * child + 1
    scores[parent], indices[parent] = score, index
    return True


@inline
def _is_worse(score: float, index: int, other_score: float, other_index: int) -> bool:
    return (score < other_score) | ((score == other_score) & (index > other_index))


@inline
def _is_excluded(heaps: _Heaps, query: int, index: int) -> bool:
    low, high = heaps.excluded_offsets[query], heaps.excluded_offsets[query + 1]
    while low < high:
        middle = (low + high) // 2
        if heaps.excluded_indices[middle] == index:
            return True
        if heaps.excluded_indices[middle] < index:
            low = middle + 1
        else:
            high = middle
    return False
