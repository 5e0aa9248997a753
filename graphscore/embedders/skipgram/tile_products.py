"""The two loops over the columns of a tile, generated for the width of the CPU's registers.

A tile in 16-lane values needs twice the 16 registers of AVX2. These intrinsics use values of
`REGISTER_WIDTH` lanes instead, and the dot products take as many passes as keep their sums in
registers. The order of those sums, and thus their rounding, depends on `REGISTER_WIDTH`.
"""

import functools
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from graphscore.kernels.simd import (
    HAS_AVX512,
    REGISTER_WIDTH,
    WIDTH,
    emit_broadcast,
    emit_fma,
    emit_prefetch,
    emit_shuffle,
    lanes,
)

TILE_SIZE = 4
_REGISTER = ir.VectorType(ir.FloatType(), REGISTER_WIDTH)
_INPUTS_PER_PASS = REGISTER_WIDTH // TILE_SIZE


class _TileEmitter:
    """Emits accesses to the rows of tiles, for an intrinsic of (inputs, outputs, rows, ...)."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._builder = builder
        self._inputs, self._outputs, self._rows = (
            context.make_array(signature.args[index])(context, builder, arguments[index])
            for index in range(3)
        )
        self._width = builder.extract_value(self._inputs.shape, 1)

    def get_row_addresses(self, tile: Any) -> tuple[list[Any], list[Any]]:
        """Return the addresses of the input rows and of the output rows of `tile`."""
        builder, addresses = self._builder, []
        for index, table in enumerate([self._inputs] * TILE_SIZE + [self._outputs] * TILE_SIZE):
            offset = builder.add(builder.mul(tile, tile.type(2 * TILE_SIZE)), tile.type(index))
            row = builder.zext(builder.load(builder.gep(self._rows.data, [offset])), tile.type)
            addresses.append(builder.gep(table.data, [builder.mul(row, self._width)]))
        return addresses[:TILE_SIZE], addresses[TILE_SIZE:]

    @contextmanager
    def loop_over_columns(self) -> Iterator[list[Any]]:
        """Emit a loop in steps of `WIDTH`, and yield each register's first column."""
        builder, integer = self._builder, self._width.type
        entry, body, end = builder.block, *(builder.append_basic_block() for _ in range(2))
        builder.branch(body)
        builder.position_at_end(body)
        column = builder.phi(integer)
        yield [builder.add(column, integer(first)) for first in range(0, WIDTH, REGISTER_WIDTH)]
        next_column = builder.add(column, integer(WIDTH))
        column.add_incoming(integer(0), entry)
        column.add_incoming(next_column, body)
        # Comparing squares prevents LLVM from unrolling the loop, which slows short rows.
        squares = [builder.mul(value, value) for value in (next_column, self._width)]
        builder.cbranch(builder.icmp_signed("<", *squares), body, end)
        builder.position_at_end(end)

    def load(self, row: Any, columns: list[Any]) -> list[Any]:
        """Emit the load of one register from each of the `columns` of `row`."""
        return [self._builder.load(self._get_address(row, column), align=4) for column in columns]

    def store(self, row: Any, columns: list[Any], registers: list[Any]) -> None:
        """Emit the store of one register to each of the `columns` of `row`."""
        for column, register in zip(columns, registers, strict=True):
            self._builder.store(register, self._get_address(row, column), align=4)

    def _get_address(self, row: Any, column: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(row, [column]), _REGISTER.as_pointer())


def _emit_pairwise_sums(builder: Any, vectors: list[Any], order: list[int], stride: int) -> Any:
    """Emit IR that reduces `vectors` pairwise, adding lanes `order` to lanes `order + stride`."""
    while len(vectors) > 1:
        vectors = [
            builder.fadd(
                emit_shuffle(builder, left, right, order),
                emit_shuffle(builder, left, right, [offset + stride for offset in order]),
            )
            for left, right in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


def _emit_lane_sums(builder: Any, sums: list[list[Any]]) -> Any:
    """Emit a register whose lane 4i + j is the sum of the lanes of `sums[i][j]`."""
    # Shuffles within groups of four lanes are the cheapest, so they come first.
    size = REGISTER_WIDTH
    order = [base + i for base in range(0, size, 4) for i in (0, 2, size, size + 2)]
    group_sums = [_emit_pairwise_sums(builder, vectors, order, 1) for vectors in sums]
    order = [base + i for base in range(0, 2 * size, 8) for i in range(4)]
    return _emit_pairwise_sums(builder, group_sums, order, 4)


@intrinsic
def compute_tile_dots(typing_context: Any, inputs: Any, outputs: Any, rows: Any, tile: Any) -> Any:
    """Return `Lanes` whose lane 4i + j is the dot product of input i and output j of `tile`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emitter, results = _TileEmitter(context, builder, signature, arguments), []
        input_rows, output_rows = emitter.get_row_addresses(arguments[3])
        for first in range(0, TILE_SIZE, _INPUTS_PER_PASS):
            sums = [
                [cgutils.alloca_once_value(builder, _REGISTER(None)) for _ in output_rows]
                for _ in range(_INPUTS_PER_PASS)
            ]
            with emitter.loop_over_columns() as columns:
                for column in columns:
                    right = [emitter.load(row, [column])[0] for row in output_rows]
                    for row, totals in zip(input_rows[first:], sums, strict=False):
                        (left,) = emitter.load(row, [column])
                        for values, total in zip(right, totals, strict=True):
                            product = emit_fma(builder, left, values, builder.load(total))
                            builder.store(product, total)
            results.append(_emit_lane_sums(builder, [[*map(builder.load, row)] for row in sums]))
        return emit_shuffle(builder, results[0], results[-1], list(range(WIDTH)))

    return lanes(inputs, outputs, rows, types.intp), generate


@intrinsic
def update_tile_rows(
    typing_context: Any,
    inputs: Any,
    outputs: Any,
    rows: Any,
    tile: Any,
    steps: Any,
    output_row: Any,
    prefetched_tile: Any,
) -> Any:
    """Add to each row of `tile` a linear combination of the other side's rows.

    Input i gets `steps[tile, 4i + j]` times output j, which gets `steps[output_row, 4i + j]` times
    the previous value of input i. The output rows of `prefetched_tile` are prefetched.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emitter = _TileEmitter(context, builder, signature, arguments)
        input_rows, output_rows = emitter.get_row_addresses(arguments[3])
        _, prefetched_rows = emitter.get_row_addresses(arguments[6])
        step_data = context.make_array(signature.args[4])(context, builder, arguments[4]).data

        def load_factor(step_row: Any, lane: int) -> Any:
            offset = builder.add(builder.mul(step_row, step_row.type(WIDTH)), step_row.type(lane))
            factor = builder.load(builder.gep(step_data, [offset]))
            return emit_broadcast(builder, factor, REGISTER_WIDTH)

        # Each side has its target rows, its row of `steps`, and each target's lanes in that row.
        pairs = np.arange(WIDTH).reshape(TILE_SIZE, TILE_SIZE)
        sides = [
            (input_rows, arguments[3], pairs.tolist()),
            (output_rows, arguments[5], pairs.T.tolist()),
        ]
        if HAS_AVX512:
            # Most factors stay in registers. AVX2 would spill them, so it loads them in the loop.
            load_factor = functools.cache(load_factor)
            for (_, step_row, _), lane in itertools.product(sides, range(WIDTH)):
                load_factor(step_row, lane)
        with emitter.loop_over_columns() as columns:
            for row in prefetched_rows:
                emit_prefetch(builder, builder.gep(row, columns[:1]))
            previous = [[emitter.load(row, columns) for row in side[0]] for side in sides]
            for (targets, step_row, lane_table), sources in zip(sides, previous[::-1], strict=True):
                for target, factor_lanes in zip(targets, lane_table, strict=True):
                    # Reload the row, because it can appear twice in a tile.
                    sums = emitter.load(target, columns)
                    for lane, source in zip(factor_lanes, sources, strict=True):
                        factor = load_factor(step_row, lane)
                        sums = [
                            emit_fma(builder, factor, *terms)
                            for terms in zip(source, sums, strict=True)
                        ]
                    emitter.store(target, columns, sums)

    return types.void(inputs, outputs, rows, types.intp, steps, types.intp, types.intp), generate
