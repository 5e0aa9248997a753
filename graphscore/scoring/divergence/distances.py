"""Distance kernels that operate on a *leaf*: 64 consecutive nodes, stored in SIMD lanes.

Distances between float32 points are computed from differences: dot products would lose precision on
the near pairs, which determine the score at large α. The dot products of int16 points are exact.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from graphscore.kernels.jit import inline, kernel, subroutine
from graphscore.kernels.rows import allocate_padded_zeros, prefetch_row
from graphscore.kernels.simd import (
    FLOATS,
    HAS_AVX512,
    INTEGERS,
    WIDTH,
    Lanes,
    clamp_min,
    emit_fma,
    fma,
    lanes,
    lanewise,
    load,
    prefetch,
    select_less,
    splat,
    sqrt,
    store,
)
from graphscore.linalg.quantized_products import emit_add_pair_products

LEAF = 4 * WIDTH
CHUNK = 128
"""The number of partners per batch, such that their distances fit in the L1 cache."""
MAX_RELATIVE_DISTANCE = 1 - 5e-7
"""Relative distances above this value equal 1 within float32 precision."""
MIN_LOG_KERNEL = -40.0
"""Replaces log₂ 0, so that a node at the maximum distance from all others can be fitted."""
_PARTNER_UNROLL = 2 if HAS_AVX512 else 1
"""Partners per loop iteration: enough for eight accumulator registers; more would spill."""
_SQRT_HALF_BITS = 0x3F3504F3


def allocate_leaf_rows(n_rows: int) -> np.ndarray:
    """Allocate a flat array of `n_rows` × `LEAF` zeros, aligned to a cache line."""
    return allocate_padded_zeros(n_rows, LEAF).reshape(-1)


def compute_log_kernel(relative_distances: np.ndarray) -> np.ndarray:
    """Compute log₂(1 − d/D) from d/D."""
    logs = np.log1p(-np.minimum(relative_distances, MAX_RELATIVE_DISTANCE)) / math.log(2)
    logs[relative_distances >= MAX_RELATIVE_DISTANCE] = MIN_LOG_KERNEL
    return logs


def _subtract_sqrt_half_bits(builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
    return builder.sub(builder.bitcast(values, INTEGERS), INTEGERS([_SQRT_HALF_BITS] * WIDTH))


@lanewise
def _extract_exponent(builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
    """Return e such that `values` = m · 2^e, with m between √½ and √2."""
    exponent = builder.ashr(_subtract_sqrt_half_bits(builder, values), INTEGERS([23] * WIDTH))
    return builder.sitofp(exponent, FLOATS)


@lanewise
def _extract_mantissa(builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
    """Return m such that `values` = m · 2^e, with m between √½ and √2."""
    mantissa_bits = builder.and_(
        _subtract_sqrt_half_bits(builder, values), INTEGERS([2**23 - 1] * WIDTH)
    )
    return builder.bitcast(builder.add(mantissa_bits, INTEGERS([_SQRT_HALF_BITS] * WIDTH)), FLOATS)


@inline
def compute_log2_one_minus(values: Lanes) -> Lanes:
    """Compute log₂(1 − x) with a relative error of 2e-6, even for very small x."""
    complement = 1.0 - values
    reduced = select_less(values, 0.25, 0.0 - values, _extract_mantissa(complement) - 1.0)
    series = fma(reduced, 0.16818659, -0.26796387)
    series = fma(reduced, series, 0.29611956)
    series = fma(reduced, series, -0.35952446)
    series = fma(reduced, series, 0.48061313)
    series = fma(reduced, series, -0.72136018)
    series = fma(reduced, series, 1.4426965)
    return select_less(
        values,
        MAX_RELATIVE_DISTANCE,
        fma(reduced, series, _extract_exponent(complement)),
        MIN_LOG_KERNEL,
    )


@intrinsic
def _accumulate(typing_context: Any, points: Any, sums: Any, left: Any, right: Any) -> Any:
    """Add (`left` − `right`)² to `sums` or, for int16 `points`, the products of packed pairs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, sums, left, right = arguments
        if points.dtype == types.int16:
            sums = emit_add_pair_products(builder, builder.bitcast(sums, INTEGERS), left, right)
            return builder.bitcast(sums, FLOATS)
        difference = builder.fsub(left, right)
        return emit_fma(builder, difference, difference, sums)

    return lanes(points, lanes, lanes, lanes), generate


@intrinsic
def _convert_to_squares(typing_context: Any, points: Any, sums: Any, left: Any, right: Any) -> Any:
    """Return the squared distances, given `_accumulate` of both points and of each with itself."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if points.dtype != types.int16:
            return arguments[1]
        products, left, right = (builder.bitcast(value, INTEGERS) for value in arguments[1:])
        squares = builder.sub(builder.add(left, right), builder.add(products, products))
        return builder.sitofp(squares, FLOATS)

    return lanes(points, lanes, lanes, lanes), generate


@intrinsic
def _get_words(typing_context: Any, points: Any) -> Any:
    """View C-contiguous `points` as float32. Unlike `view`, it needs no checks or compilation."""
    words_type = types.Array(types.float32, 2, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(points)(context, builder, arguments[0])
        words = context.make_array(words_type)(context, builder)
        row_count, width = cgutils.unpack_tuple(builder, array.shape)
        width = builder.lshr(width, width.type(int(points.dtype == types.int16)))
        data, word_size = builder.bitcast(array.data, words.data.type), width.type(4)
        strides = [builder.mul(width, word_size), word_size]
        populate_array(words, data, [row_count, width], strides, word_size, meminfo=None)
        return words._getvalue()

    return (words_type(points), generate) if points.layout == "C" else None


@inline
def prefetch_point(points: np.ndarray, node: int) -> None:
    """Prefetch every cache line of `points[node]`, which need not be aligned."""
    words = _get_words(points)
    prefetch_row(words, node)
    prefetch(words, (node + 1) * words.shape[1] - 1)


@inline
def store_leaf(array: np.ndarray, offset: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    """Store one value per node of a leaf at `offset`."""
    store(array, offset, a)
    store(array, offset + WIDTH, b)
    store(array, offset + 2 * WIDTH, c)
    store(array, offset + 3 * WIDTH, d)


@inline
def load_leaf(array: np.ndarray, offset: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Load one value per node of a leaf from `offset`."""
    return (
        load(array, offset),
        load(array, offset + WIDTH),
        load(array, offset + 2 * WIDTH),
        load(array, offset + 3 * WIDTH),
    )


@kernel(allocates=False)
def transpose_leaf(points: np.ndarray, panel: np.ndarray) -> None:
    """Copy the first `LEAF` points to `panel`, axis-major, padded with the last point."""
    words = _get_words(points)
    for lane in range(LEAF):
        node = min(lane, len(points) - 1)
        for axis in range(words.shape[1]):
            panel[axis * LEAF + lane] = words[node, axis]


@subroutine()
def compute_squared_distances(
    points: np.ndarray, panel: np.ndarray, partners: np.ndarray, out: np.ndarray
) -> None:
    """Write the squared distances from the leaf in `panel` to each partner to `out`."""
    words, last = _get_words(points), len(partners) - 1
    # The compiler eliminates the norms of float32 points, and an unused second partner.
    n0 = n1 = n2 = n3 = splat(0.0)
    for axis in range(words.shape[1]):
        p, q, r, s = load_leaf(panel, axis * LEAF)
        n0, n1 = _accumulate(points, n0, p, p), _accumulate(points, n1, q, q)
        n2, n3 = _accumulate(points, n2, r, r), _accumulate(points, n3, s, s)
    for slot in range(0, len(partners), _PARTNER_UNROLL):
        next_slot = min(slot + _PARTNER_UNROLL - 1, last)
        partner, next_partner = np.uint32(partners[slot]), np.uint32(partners[next_slot])
        for lookahead in range(6 * _PARTNER_UNROLL, 7 * _PARTNER_UNROLL):
            prefetch_point(points, partners[min(slot + lookahead, last)])
        a = b = c = d = e = f = g = h = norm = next_norm = splat(0.0)
        for axis in range(words.shape[1]):
            p, q, r, s = load_leaf(panel, axis * LEAF)
            x, y = splat(words[partner, axis]), splat(words[next_partner, axis])
            a, e = _accumulate(points, a, p, x), _accumulate(points, e, p, y)
            b, f = _accumulate(points, b, q, x), _accumulate(points, f, q, y)
            c, g = _accumulate(points, c, r, x), _accumulate(points, g, r, y)
            d, h = _accumulate(points, d, s, x), _accumulate(points, h, s, y)
            norm, next_norm = _accumulate(points, norm, x, x), _accumulate(points, next_norm, y, y)
        _store_squares(points, out, slot, (a, b, c, d), (n0, n1, n2, n3), norm)
        if _PARTNER_UNROLL == 2:
            _store_squares(points, out, next_slot, (e, f, g, h), (n0, n1, n2, n3), next_norm)


@inline
def _store_squares(
    points: np.ndarray,
    out: np.ndarray,
    slot: int,
    sums: tuple[Lanes, ...],
    leaf_norms: tuple[Lanes, ...],
    partner_norm: Lanes,
) -> None:
    for group in range(LEAF // WIDTH):
        squares = _convert_to_squares(points, sums[group], leaf_norms[group], partner_norm)
        store(out, slot * LEAF + group * WIDTH, squares)


@kernel(allocates=False)
def compute_max_square(
    points: np.ndarray,
    leaf: np.ndarray,
    partners: np.ndarray,
    panel: np.ndarray,
    workspace: np.ndarray,
) -> float:
    """Compute the maximum squared distance between the points of `leaf` and `partners`."""
    transpose_leaf(leaf, panel)
    maximum = splat(0.0)
    for start in range(0, len(partners), CHUNK):
        chunk = partners[start : start + CHUNK]
        compute_squared_distances(points, panel, chunk, workspace)
        for slot in range(len(chunk)):
            a, b, c, d = load_leaf(workspace, slot * LEAF)
            maximum = clamp_min(maximum, clamp_min(clamp_min(a, b), clamp_min(c, d)))
    store(workspace, 0, maximum)
    for lane in range(WIDTH):
        workspace[0] = max(workspace[0], workspace[lane])
    return workspace[0]


@kernel(allocates=False, reorder=True)
def compute_pair_distances(points: np.ndarray, pairs: np.ndarray, out: np.ndarray) -> None:
    """Write the distance of each column of `pairs` to `out`."""
    for pair in range(len(out)):
        prefetch_point(points, pairs[1, min(pair + 8, len(out) - 1)])
        source, target = points[pairs[0, pair]], points[pairs[1, pair]]
        square = np.float32(0)
        for axis in range(len(source)):
            difference = np.float32(source[axis]) - np.float32(target[axis])
            square += difference * difference
        out[pair] = np.sqrt(square)


@subroutine()
def convert_squares_to_logs(logs: np.ndarray, max_distance: float, partner_count: int) -> None:
    """Replace d² by log₂(1 − d/D)."""
    inverse = splat(1 / max_distance)
    for offset in range(0, partner_count * LEAF, WIDTH):
        store(logs, offset, compute_log2_one_minus(sqrt(load(logs, offset)) * inverse))
