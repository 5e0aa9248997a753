"""A SIMD vector type of 16 float32 lanes for numba kernels.

LLVM maps `Lanes` to one AVX-512 register, two AVX2 registers or four NEON registers. A kernel
that iterates over padded rows in steps of `WIDTH` is compiled once and is fully vectorized for
any dimension. `+ - * /` accept two `Lanes`, or `Lanes` and a scalar. No function checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from graphscore.kernels.jit import TARGET_FEATURES, inline

WIDTH = 16
type Lanes = Any
HAS_AVX512 = "+avx512f" in TARGET_FEATURES
"""The AVX-512 register file holds 32 `Lanes`; those of AVX2 and NEON hold 8."""
REGISTER_WIDTH = WIDTH if HAS_AVX512 else WIDTH // 2
"""The float32 lanes of an AVX-512 or AVX2 register, or of two NEON registers."""

INT32 = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTEGERS = ir.VectorType(INT32, WIDTH)


class LanesType(types.Type):
    """The numba type of a `Lanes` value."""

    def __init__(self) -> None:
        super().__init__("Lanes")


lanes = LanesType()


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def emit_shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    """Emit IR that selects the lanes `order` from the concatenation of `first` and `second`."""
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(order))(order))


def call_llvm(builder: Any, name: str, return_type: Any, *arguments: Any) -> Any:
    """Emit a call to the LLVM intrinsic `name`."""
    signature = ir.FunctionType(return_type, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def emit_broadcast(builder: Any, scalar: Any, width: int = WIDTH) -> Any:
    """Emit a vector of `width` copies of `scalar`."""
    undefined = ir.VectorType(scalar.type, width)(ir.Undefined)
    first = builder.insert_element(undefined, scalar, INT32(0))
    return emit_shuffle(builder, first, first, [0] * width)


def emit_fma(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """Emit left · right + addend for float32 vectors of any width."""
    return call_llvm(builder, f"llvm.fmuladd.v{left.type.count}f32", left.type, left, right, addend)


def emit_prefetch(builder: Any, address: Any) -> None:
    """Emit a prefetch of the cache line at `address`, for reading."""
    line = builder.bitcast(address, cgutils.voidptr_t)
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), line, INT32(0), INT32(3), INT32(1))


def _broadcast_arguments(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Convert `arguments` to vectors, broadcasting each scalar to all lanes."""

    def broadcast(value: Any, numba_type: Any) -> Any:
        if numba_type == lanes:
            return value
        return emit_broadcast(builder, context.cast(builder, value, numba_type, types.float32))

    return [
        broadcast(value, numba_type)
        for value, numba_type in zip(arguments, signature.args, strict=True)
    ]


def lanewise(build: Callable[..., Any]) -> Any:
    """Create an intrinsic from `build(builder, *lanes)`, which returns the IR of the result."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *_broadcast_arguments(context, builder, signature, arguments))

    def raise_outside_kernel(*arguments: Any) -> Lanes:
        raise TypeError(f"{build.__name__} can be called only inside a numba kernel")

    # numba reads the typer's signature, so it needs one parameter for each argument.
    typers = [
        lambda a: lanes,
        lambda a, b: lanes,
        lambda a, b, c: lanes,
        lambda a, b, c, d: lanes,
    ]
    arity = build.__code__.co_argcount - 1
    raise_outside_kernel.__doc__ = build.__doc__
    type_callable(raise_outside_kernel)(lambda context: typers[arity - 1])
    lower_builtin(raise_outside_kernel, *[types.Any] * arity)(generate)
    return raise_outside_kernel


def _register_operator(function: Callable[..., Any], instruction: str) -> None:
    def infer_type(left: Any, right: Any) -> Any:
        numeric = all(
            isinstance(numba_type, LanesType | types.Number) for numba_type in (left, right)
        )
        return lanes if numeric and lanes in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(
            *_broadcast_arguments(context, builder, signature, arguments)
        )

    type_callable(function)(lambda context: infer_type)
    for pair in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *pair)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _register_operator(getattr(operator, _name), _instruction)
    _register_operator(getattr(operator, "i" + _name), _instruction)


def emit_element_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of element `arguments[1]` of the flattened array `arguments[0]`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(array.data, [offset], inbounds=True)


def _is_contiguous_float32(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing_context: Any, array: Any, offset: Any) -> Any:
    """Load 16 values from flat index `offset` of a C-contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = emit_element_address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, FLOATS.as_pointer()), align=4)

    return (lanes(array, offset), generate) if _is_contiguous_float32(array) else None


@intrinsic
def store(typing_context: Any, array: Any, offset: Any, values: Any) -> Any:
    """Store 16 values at flat index `offset` of a C-contiguous float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = emit_element_address(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(address, FLOATS.as_pointer()), align=4)

    return (types.void(array, offset, lanes), generate) if _is_contiguous_float32(array) else None


@intrinsic
def prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    """Prefetch the cache line at flat index `offset` of an array of any dtype."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit_prefetch(builder, emit_element_address(context, builder, signature, arguments))

    return types.void(array, offset), generate


@intrinsic
def sum_lanes(typing_context: Any, values: Any) -> Any:
    """Sum the lanes, in the same order on every CPU."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for half in (8, 4, 2, 1):
            low = emit_shuffle(builder, sums, sums, list(range(half)))
            sums = builder.fadd(low, emit_shuffle(builder, sums, sums, list(range(half, 2 * half))))
        return builder.extract_element(sums, INT32(0))

    return types.float32(lanes), generate


@intrinsic
def lane(typing_context: Any, values: Any, index: Any) -> Any:
    """Extract lane `index` as a float32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float32(lanes, types.intp), generate


@intrinsic
def compare_less(typing_context: Any, left: Any, right: Any) -> Any:
    """Return a bit mask whose bit k is set if left < right in lane k."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(lanes, lanes), generate


@lanewise
def splat(builder: Any, number: Any) -> Any:
    """Broadcast a scalar to all lanes."""
    return number


@lanewise
def fma(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    """Compute left · right + addend."""
    return emit_fma(builder, left, right, addend)


@lanewise
def sqrt(builder: Any, values: Any) -> Any:
    """Compute the square root of each lane."""
    return call_llvm(builder, "llvm.sqrt.v16f32", FLOATS, values)


@lanewise
def select_less(builder: Any, left: Any, right: Any, if_true: Any, if_false: Any) -> Any:
    """Select `if_true` in the lanes where left < right, and `if_false` elsewhere and for NaN."""
    return builder.select(builder.fcmp_ordered("<", left, right), if_true, if_false)


@lanewise
def scale_by_power_of_two(builder: Any, values: Any, shifted_exponents: Any) -> Any:
    """Multiply `values` by 2^k, where `shifted_exponents` is k + 1.5 · 2^23 for an integer k."""
    exponents = builder.shl(builder.bitcast(shifted_exponents, INTEGERS), INTEGERS([23] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(values, INTEGERS), exponents), FLOATS)


@inline
def clamp_min(values: Lanes, low: Lanes) -> Lanes:
    """Return the lane-wise maximum of `values` and `low`, propagating NaN in `values`."""
    return select_less(values, low, low, values)


@inline
def clamp_max(values: Lanes, high: Lanes) -> Lanes:
    """Return the lane-wise minimum of `values` and `high`, propagating NaN in `values`."""
    return select_less(high, values, high, values)


@inline
def exp2(exponents: Lanes) -> Lanes:
    """Compute 2^x with relative error 3e-7. The caller must clamp x to [−125, 127]."""
    shifted = exponents + 12582912.0  # 1.5 · 2^23 stores round(x) in the low bits
    remainder = exponents - (shifted - 12582912.0)
    series = fma(remainder, 1.3276472e-3, 9.6755413e-3)
    series = fma(remainder, series, 5.5507133e-2)
    series = fma(remainder, series, 2.4022120e-1)
    series = fma(remainder, series, 6.9314697e-1)
    return scale_by_power_of_two(fma(remainder, series, 1.0000001), shifted)


@inline
def sigmoid(values: Lanes) -> Lanes:
    """Compute 1 / (1 + e^−x)."""
    return 1.0 / (1.0 + exp2(clamp_max(clamp_min(values * -1.44269504, -40.0), 40.0)))
