"""Tuples of vectors for numba kernels: a block of accumulators that stays in registers through a loop."""

from typing import Any

from numba import types
from numba.core import cgutils

from unmurk.ops.simd import FUSABLE, LANES, VECTOR, broadcast, emit_loads, emit_stores, integers, intrinsic


def _starts(builder: Any, start: Any, step: Any, size: int) -> list[Any]:
    return [builder.add(start, builder.mul(step, step.type(index))) for index in range(size)]


@intrinsic(prefer_literal=True)
def repeated(typing: Any, vector: Any, size: Any) -> Any:
    """A block of `size` copies. Sizes are compile-time constants."""
    block = types.UniTuple(VECTOR, size.literal_value)
    return block(VECTOR, size), lambda context, builder, _, values: cgutils.pack_array(
        builder, values[:1] * block.count
    )


@intrinsic(prefer_literal=True)
def load_block(typing: Any, array: Any, start: Any, step: Any, count: Any, size: Any) -> Any:
    """`size` vectors of `count` lanes, `step` apart."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        starts = _starts(builder, values[1], values[2], size.literal_value)
        return cgutils.pack_array(builder, emit_loads(context, builder, array, values[0], starts, values[3], LANES))

    return types.UniTuple(VECTOR, size.literal_value)(array, types.int64, types.int64, types.int64, size), generate


@intrinsic(prefer_literal=True)
def splat_block(typing: Any, array: Any, start: Any, step: Any, size: Any) -> Any:
    """`size` float32 values, `step` apart, each in every lane of a vector."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        starts = _starts(builder, values[1], values[2], size.literal_value)
        return cgutils.pack_array(builder, [broadcast(builder, builder.load(builder.gep(data, [s]))) for s in starts])

    return types.UniTuple(VECTOR, size.literal_value)(array, types.int64, types.int64, size), generate


@intrinsic
def store_block(typing: Any, array: Any, start: Any, step: Any, count: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        starts = _starts(builder, values[1], values[2], block.count)
        emit_stores(context, builder, array, values[0], starts, values[3], cgutils.unpack_tuple(builder, values[4]))
        return context.get_dummy_value()

    return types.none(array, types.int64, types.int64, types.int64, block), generate


@intrinsic
def add_scaled(typing: Any, sums: Any, block: Any, factor: Any) -> Any:
    """sums[i] + block[i]·factor."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, value) for value in values[:2]), strict=True)
        results = [builder.fadd(s, builder.fmul(x, values[2], flags=FUSABLE), flags=FUSABLE) for s, x in pairs]
        return cgutils.pack_array(builder, results)

    return sums(sums, block, VECTOR), generate


@intrinsic
def add_outer(typing: Any, blocks: Any, array: Any, start: Any, step: Any, vectors: Any) -> Any:
    """blocks[j][i] + array[start + i·step]·vectors[j]. One scalar is read at a time, so that it needs one register."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[1]).data
        sums = [cgutils.unpack_tuple(builder, block) for block in cgutils.unpack_tuple(builder, values[0])]
        factors = cgutils.unpack_tuple(builder, values[4])
        for i, position in enumerate(_starts(builder, values[2], values[3], len(sums[0]))):
            scalar = broadcast(builder, builder.load(builder.gep(data, [position])))
            for block, factor in zip(sums, factors, strict=True):
                block[i] = builder.fadd(block[i], builder.fmul(scalar, factor, flags=FUSABLE), flags=FUSABLE)
        return cgutils.pack_array(builder, [cgutils.pack_array(builder, block) for block in sums])

    return blocks(blocks, array, types.int64, types.int64, vectors), generate


@intrinsic
def dot(typing: Any, a: Any, b: Any) -> Any:
    """Σᵢ a[i]·b[i], lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(*(cgutils.unpack_tuple(builder, value) for value in values), strict=True)
        terms = [builder.fmul(x, y, flags=FUSABLE) for x, y in pairs]
        while len(terms) > 1:  # three chains of additions, so that each need not wait for the last
            terms.insert(2, builder.fadd(terms.pop(0), terms.pop(), flags=FUSABLE))
        return terms[0]

    return a.dtype(a, b), generate


@intrinsic
def add_products(typing: Any, sums: Any, a: Any, b: Any) -> Any:
    """sums[i] + a[i]·b[i]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        triples = zip(*(cgutils.unpack_tuple(builder, value) for value in values), strict=True)
        results = [builder.fadd(s, builder.fmul(x, y, flags=FUSABLE), flags=FUSABLE) for s, x, y in triples]
        return cgutils.pack_array(builder, results)

    return sums(sums, a, b), generate


@intrinsic
def totals(typing: Any, block: Any) -> Any:
    """Lane i is the sum of the lanes of block[i], or 0 past the block. It is far less work than as many `total`s."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        picks = [integers(range(odd, 2 * LANES, 2)) for odd in (0, 1)]
        for _ in range(LANES.bit_length() - 1):  # each round sums neighbouring lanes, and packs two vectors into one
            vectors += [vectors[0].type(None)] * (len(vectors) % 2)
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [builder.fadd(*(builder.shuffle_vector(a, b, pick) for pick in picks)) for a, b in pairs]
        return vectors[0]

    return VECTOR(block), generate
