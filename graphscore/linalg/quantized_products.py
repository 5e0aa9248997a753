"""Upper bounds on dot products, from unit vectors that are quantized to int16.

x86 multiplies twice as many int16 values per instruction as float32 values. The IR is generic:
LLVM selects `vpdpwssd` or `vpmaddwd` on x86, and widening multiplications elsewhere.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from graphscore.kernels.jit import kernel
from graphscore.kernels.rows import prefetch_row
from graphscore.kernels.simd import (
    FLOATS,
    HAS_AVX512,
    INT32,
    INTEGERS,
    WIDTH,
    emit_broadcast,
    emit_shuffle,
)

QUANTIZED_NORM = 32_000.0
"""The norm of a quantized vector. The product of two of them fits in int32."""
TILE_ROWS, PANEL_GROUPS = (6, 4) if HAS_AVX512 else (4, 1)
"""A tile's `TILE_ROWS` × `PANEL_GROUPS` accumulators stay in registers."""
PANEL_SIZE = PANEL_GROUPS * WIDTH
"""The number of queries in a panel."""

_PREFETCH_DISTANCE = 4


def compute_error_bound(dimension: int) -> float:
    """Bound |quantized product − cosine · `QUANTIZED_NORM`²|, including its float32 rounding."""
    error_norm = 0.5 * math.sqrt(dimension)
    return error_norm * (2 * QUANTIZED_NORM + error_norm) + 2e-6 * QUANTIZED_NORM**2


def allocate_codes(row_count: int, dimension: int, row_multiple: int) -> np.ndarray:
    """Allocate zeroed, cache-line-aligned int16 rows of even length."""
    shape = (-(-row_count // row_multiple) * row_multiple, dimension + dimension % 2)
    buffer = np.zeros(math.prod(shape) + 32, np.int16)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + math.prod(shape)].reshape(shape)


def transpose_to_panels(codes: np.ndarray) -> np.ndarray:
    """Return (panel, pair of components, query) int32 values, each of which packs two codes."""
    pairs = codes.view(np.int32).reshape(-1, PANEL_SIZE, codes.shape[1] // 2).transpose(0, 2, 1)
    buffer = allocate_codes(len(codes), codes.shape[1], PANEL_SIZE)
    panels = buffer.view(np.int32).reshape(pairs.shape)
    panels[:] = pairs
    return panels


@kernel(allocates=False, reorder=True)
def quantize_rows(
    vectors: np.ndarray, rows: np.ndarray, center: np.ndarray, codes: np.ndarray, norms: np.ndarray
) -> None:
    """Store the norms of `vectors[rows] - center`, and the quantized directions in `codes`."""
    for index in range(len(rows)):
        prefetch_row(vectors, rows[min(index + _PREFETCH_DISTANCE, len(rows) - 1)])
        vector, code, square = vectors[rows[index]], codes[index], 0.0
        for column in range(len(vector)):
            square += (vector[column] - center[column]) ** 2
        norms[index] = math.sqrt(square)
        factor = QUANTIZED_NORM / norms[index] if square > 0 else 0.0
        for column in range(len(vector)):
            code[column] = np.int32(np.rint((vector[column] - center[column]) * factor))


def emit_add_pair_products(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    """Emit int32 `sums` plus the dot products of the int16 pairs in the lanes of two vectors."""
    halves, integers = (ir.VectorType(ir.IntType(bits), 2 * WIDTH) for bits in (16, 32))
    products = builder.mul(
        *(builder.sext(builder.bitcast(pairs, halves), integers) for pairs in (left, right))
    )
    even, odd = (
        emit_shuffle(builder, products, products, [*range(first, 2 * WIDTH, 2)]) for first in (0, 1)
    )
    # The flag keeps LLVM from reassociating the pattern of `vpmaddwd`.
    return builder.add(builder.add(even, odd, flags=["nsw"]), sums)


@intrinsic
def multiply_tile(typing_context: Any, codes: Any, start_row: Any, panel: Any, out: Any) -> Any:
    """Store the products of `TILE_ROWS` rows of `codes` and a panel in `out[row, query]`.

    All arrays are C-contiguous. `codes` is viewed as int32 pairs, and `out` is float32.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        code_array, panel_array, out_array = (
            context.make_array(signature.args[index])(context, builder, arguments[index])
            for index in (0, 2, 3)
        )
        pair_count = builder.extract_value(code_array.shape, 1)
        integer = pair_count.type

        def get_address(array: Any, offset: Any, value_type: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [offset]), value_type.as_pointer())

        sums = [
            cgutils.alloca_once_value(builder, INTEGERS([0] * WIDTH))
            for _ in range(TILE_ROWS * PANEL_GROUPS)
        ]
        with cgutils.for_range(builder, pair_count) as loop:
            panel_offset = builder.mul(loop.index, integer(PANEL_SIZE))
            groups = []
            for group in range(PANEL_GROUPS):
                offset = builder.add(panel_offset, integer(group * WIDTH))
                address = get_address(panel_array, offset, INTEGERS)
                groups.append(builder.load(address, align=4))
            for row in range(TILE_ROWS):
                row_offset = builder.mul(builder.add(arguments[1], integer(row)), pair_count)
                address = get_address(code_array, builder.add(row_offset, loop.index), INT32)
                repeated = emit_broadcast(builder, builder.load(address))
                for group, queries in enumerate(groups):
                    total = sums[row * PANEL_GROUPS + group]
                    value = emit_add_pair_products(builder, builder.load(total), queries, repeated)
                    builder.store(value, total)
        for index, total in enumerate(sums):
            address = get_address(out_array, integer(index * WIDTH), FLOATS)
            builder.store(builder.sitofp(builder.load(total), FLOATS), address, align=4)

    return types.void(codes, types.intp, panel, out), generate
