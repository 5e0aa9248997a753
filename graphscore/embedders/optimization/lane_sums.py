"""Horizontal sums of several `Lanes` values, which share their shuffles."""

from typing import Any

from numba import types
from numba.extending import intrinsic

from graphscore.kernels.simd import emit_element_address, emit_shuffle, lanes


@intrinsic
def store_four_sums(
    typing_context: Any, array: Any, offset: Any, a: Any, b: Any, c: Any, d: Any
) -> Any:
    """Store the `sum_lanes` of `a` to `d`, bit for bit, from `offset` of a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def add_halves(left: Any, right: Any, half: int, count: int) -> Any:
            low = [2 * half * (index // half) + index % half for index in range(count)]
            high = [index + half for index in low]
            return builder.fadd(
                *(emit_shuffle(builder, left, right, order) for order in (low, high))
            )

        a, b, c, d = arguments[2:]
        sums = add_halves(add_halves(a, b, 8, 16), add_halves(c, d, 8, 16), 4, 16)
        for half in 2, 1:
            sums = add_halves(sums, sums, half, 4 * half)
        address = emit_element_address(context, builder, signature, arguments)
        builder.store(sums, builder.bitcast(address, sums.type.as_pointer()), align=4)

    return types.void(array, offset, lanes, lanes, lanes, lanes), generate
