"""Vectors of float32 for numba kernels: 16 lanes with AVX-512, and 8 elsewhere (one AVX2 register, or two of NEON).

Left to itself, LLVM seldom keeps a convolution's or a scan's accumulators in registers. With this type a kernel says
so directly. Vectors take + - * / with each other and with scalars. Arrays are flat, and hold float32, int32, or
bfloat16 viewed as uint16.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, extending, njit, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, overload, register_model

# As numba sees the processor, since that is what its cache goes by.
_FEATURES = getattr(config, "CPU_FEATURES", None)
HAS_AVX512 = "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)
LANES = 16 if HAS_AVX512 else 8
REGISTERS = 32 if HAS_AVX512 else 16
"""How many vectors fit the processor's registers."""

LINE = 16
"""The float32 values in a cache line, and the lanes of a wide vector on any processor."""

_INT = ir.IntType(32)
_STORED = {types.float32: (ir.FloatType(), "f32"), types.uint16: (ir.IntType(16), "i16"), types.int32: (_INT, "i32")}
FUSABLE = ("contract",)  # allows fused multiply-add, and nothing that would hide a NaN

Vector = Any  # for annotations: vectors exist only inside compiled code

inlined: Callable[[Callable[..., Any]], Callable[..., Any]] = njit(forceinline=True, error_model="numpy")
"""Decorator for a helper of kernels."""

intrinsic: Any = extending.intrinsic
"""Decorator for a function that emits LLVM. Kernels call it without its first parameter, which no type can say."""


class _VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"float32x{lanes}")


VECTOR, _WIDE = _VectorType(LANES), _VectorType(LINE)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.VectorType(ir.FloatType(), numba_type.lanes))


def integers(values: Sequence[int]) -> Any:
    return ir.VectorType(_INT, len(values))(list(values))


def _call(builder: Any, name: str, result: Any, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=fastmath)


def broadcast(builder: Any, scalar: Any, lanes: int = LANES) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _INT(0)), empty, integers([0] * lanes))


def _lanewise(arity: int) -> Callable[[Callable[..., Any]], Any]:
    """Turn a function that emits LLVM for vectors into a kernel function that takes vectors or scalars."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = signature.return_type
            vectors = [
                value
                if kind == result
                else broadcast(builder, context.cast(builder, value, kind, types.float32), result.lanes)
                for value, kind in zip(values, signature.args, strict=True)
            ]
            return emit(builder, *vectors)

        def typed(*kinds: Any) -> Any:
            return (_WIDE if _WIDE in kinds else VECTOR)(*kinds), generate

        typers = {
            1: lambda typing, a: typed(a),
            2: lambda typing, a, b: typed(a, b),
            4: lambda typing, a, b, c, d: typed(a, b, c, d),
        }
        return intrinsic(typers[arity])

    return decorate


@_lanewise(1)
def splat(builder: Any, x: Any) -> Any:
    """A scalar in every lane."""
    return x


@_lanewise(1)
def absolute(builder: Any, x: Any) -> Any:
    return _call(builder, f"llvm.fabs.v{x.type.count}f32", x.type, x)


@_lanewise(1)
def floor(builder: Any, x: Any) -> Any:
    return _call(builder, f"llvm.floor.v{x.type.count}f32", x.type, x)


@_lanewise(1)
def sqrt(builder: Any, x: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{x.type.count}f32", x.type, x)


@_lanewise(4)
def where_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` where a < b, and `otherwise` elsewhere, NaN included."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_lanewise(1)
def _low_bits_to_exponent(builder: Any, x: Any) -> Any:
    places = integers([23] * x.type.count)
    return builder.bitcast(builder.shl(builder.bitcast(x, places.type), places), x.type)


def _define_operator(instruction: str, *operators: Any) -> None:
    apply = _lanewise(2)(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=FUSABLE))
    for python_operator in operators:
        overload(python_operator, jit_options={"forceinline": True})(
            lambda a, b: (lambda a, b: apply(a, b)) if {VECTOR, _WIDE} & {a, b} else None
        )


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv, operator.itruediv)


@intrinsic
def total(typing: Any, x: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero = ir.FloatType()(-0.0)
        return _call(
            builder, f"llvm.vector.reduce.fadd.v{x.lanes}f32", zero.type, zero, values[0], fastmath=("reassoc",)
        )

    return types.float32(x), generate


@_lanewise(1)
def largest(builder: Any, x: Any) -> Any:
    """The largest lane, in every lane."""
    lanes = range(x.type.count)
    for distance in (step for step in (8, 4, 2, 1) if step in lanes):
        other = builder.shuffle_vector(x, x, integers([lane ^ distance for lane in lanes]))
        x = builder.select(builder.fcmp_ordered("<", x, other), other, x)
    return x


@_lanewise(1)
def lane_numbers(builder: Any, like: Any) -> Any:
    """0, 1, 2 and so on."""
    return like.type(list(range(like.type.count)))


def _whole_or_masked(builder: Any, count: Any, lanes: int, access: Callable[[Any], list[Any]]) -> list[Any]:
    """Emit `access(mask)`. Only AVX-512 has cheap masks, so elsewhere a whole vector takes a branch that has none."""

    def masked() -> list[Any]:
        limit = broadcast(builder, builder.trunc(count, _INT), lanes)
        return access(builder.icmp_signed("<", integers(range(lanes)), limit))

    if HAS_AVX512:
        return masked()
    with builder.if_else(builder.icmp_signed(">=", count, count.type(lanes)), likely=True) as (whole, partial):
        with whole:
            plain, plain_end = access(None), builder.block
        with partial:
            cut, cut_end = masked(), builder.block
    merged = [builder.phi(value.type) for value in plain]
    for phi, one, other in zip(merged, plain, cut, strict=True):
        phi.add_incoming(one, plain_end)
        phi.add_incoming(other, cut_end)
    return merged


def _addresses(context: Any, builder: Any, array_type: Any, array: Any, starts: Any, lanes: int) -> Any:
    element, name = _STORED[array_type.dtype]
    stored, data = ir.VectorType(element, lanes), context.make_array(array_type)(context, builder, array).data
    return [builder.bitcast(builder.gep(data, [s]), stored.as_pointer()) for s in starts], stored, f"v{lanes}{name}.p0"


def emit_loads(context: Any, builder: Any, array_type: Any, array: Any, starts: Any, count: Any, lanes: int) -> Any:
    addresses, stored, name = _addresses(context, builder, array_type, array, starts, lanes)
    floats, sixteen = ir.VectorType(ir.FloatType(), lanes), integers([16] * lanes)

    def read(mask: Any) -> list[Any]:
        if mask is None:
            return [builder.load(at, align=1, typ=stored) for at in addresses]
        return [_call(builder, f"llvm.masked.load.{name}", stored, at, _INT(1), mask, stored(None)) for at in addresses]

    vectors = _whole_or_masked(builder, count, lanes, read)
    if array_type.dtype == types.uint16:
        return [builder.bitcast(builder.shl(builder.zext(x, sixteen.type), sixteen), floats) for x in vectors]
    return [builder.sitofp(x, floats) for x in vectors] if array_type.dtype == types.int32 else vectors


def emit_stores(context: Any, builder: Any, array_type: Any, array: Any, starts: Any, count: Any, vectors: Any) -> None:
    lanes = vectors[0].type.count
    addresses, stored, name = _addresses(context, builder, array_type, array, starts, lanes)
    if array_type.dtype == types.uint16:
        vectors = [builder.trunc(_nearest_bfloat16(builder, x), stored) for x in vectors]
    elif array_type.dtype == types.int32:
        vectors = [builder.fptosi(x, stored) for x in vectors]

    def write(mask: Any) -> list[Any]:
        for at, x in zip(addresses, vectors, strict=True):
            if mask is None:
                builder.store(x, at, align=1)
            else:
                _call(builder, f"llvm.masked.store.{name}", ir.VoidType(), x, at, _INT(1), mask)
        return []

    _whole_or_masked(builder, count, lanes, write)


def _nearest_bfloat16(builder: Any, x: Any) -> Any:
    """In the low bits of each lane. Ties go to even."""
    one, sixteen, half, nan = (integers([value] * x.type.count) for value in (1, 16, 0x7FFF, 0x7FC00000))
    bits = builder.bitcast(x, one.type)
    rounded = builder.add(builder.add(bits, half), builder.and_(builder.lshr(bits, sixteen), one))
    return builder.lshr(builder.select(builder.fcmp_unordered("uno", x, x), nan, rounded), sixteen)


def _loader(kind: _VectorType) -> Any:
    def typed(typing: Any, array: Any, start: Any, count: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit_loads(context, builder, array, values[0], values[1:2], values[2], kind.lanes)[0]

        return kind(array, types.int64, types.int64), generate

    return intrinsic(typed)


load = _loader(VECTOR)
"""`load(array, start, count)` has at most LANES values, and zeros in the other lanes. Bounds are not checked."""

load_wide = _loader(_WIDE)
"""The same with LINE lanes. Such vectors do not mix with the others."""


@intrinsic
def store(typing: Any, array: Any, start: Any, count: Any, vector: Any) -> Any:
    """Write the first `count` lanes, or all there are, from `array[start]` on. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit_stores(context, builder, array, values[0], values[1:2], values[2], values[3:])
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64, vector), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing `array[index]` into the second-level cache. An index out of bounds does no harm."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        read, second_level, data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
        arguments = [builder.bitcast(address, cgutils.voidptr_t), read, second_level, data]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


@inlined
def workspace(size: int) -> Any:
    """Uninitialised float32 memory that starts on a cache line, so that no vector in it straddles two."""
    memory = np.empty(size + LINE, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4
    return memory[start : start + size]


@inlined
def first_lanes(x: Vector, count: int) -> Vector:
    """`x` with zeros from lane `count` on."""
    return where_less(lane_numbers(x), count, x, 0.0)


@inlined
def at_least(x: Vector, lowest: Vector) -> Vector:
    """max(x, lowest), keeping a NaN in `x`."""
    return where_less(x, lowest, lowest, x)


@inlined
def at_most(x: Vector, highest: Vector) -> Vector:
    """min(x, highest), keeping a NaN in `x`."""
    return where_less(highest, x, highest, x)


@inlined
def exp2(x: Vector) -> Vector:
    """2ˣ to a relative 2·10⁻⁷, exact at 0. It saturates at 2¹²⁷, and is 0 below 2⁻¹²⁶."""
    x = at_most(at_least(x, -127.0), 127.0)
    # Adding 1.5·2²³ rounds to a whole number and leaves it, with the exponent's bias of 127, in the low bits.
    shifted = x + 12583039.0
    f = x - (shifted - 12583039.0)
    series = 0.693147004 + f * (0.240222424 + f * (0.0555073358 + f * (0.00967151299 + f * 0.00132647273)))
    return (1.0 + f * series) * _low_bits_to_exponent(shifted)


@inlined
def exp(x: Vector) -> Vector:
    return exp2(x * 1.4426950408889634)


@inlined
def sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp2(x * -1.4426950408889634))
