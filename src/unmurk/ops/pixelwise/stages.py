"""The stages of the CPU kernel, forward and backward, each on one tile.

A tile is float32 scratch memory that holds TILE pixels, `pitch(channels)` apart, with zeros after their channels.
"""

from typing import Any

from numba import njit
from numba.extending import register_jitable

from unmurk.ops.cpu import Array
from unmurk.ops.simd import (
    LANES,
    LINE,
    Vector,
    absolute,
    exp2,
    first_lanes,
    inlined,
    load,
    splat,
    sqrt,
    store,
    where_less,
)
from unmurk.ops.simd_blocks import add_products, add_scaled, load_block, repeated, splat_block, store_block, totals
from unmurk.ops.simd_products import PANEL, multiply

TILE = 48 if LANES == 8 else 64  # whole blocks of rows in a product

stage: Any = njit(error_model="numpy", nogil=True)  # not inlined: each is compiled once, for all the calls


@register_jitable
def pitch(channels: int) -> int:
    """Whole panels, and one cache line more, so that a channel's values spread over the cache's sets."""
    return -(-channels // PANEL) * PANEL + LINE


@stage
def read(tile: Array, x: Array, first: int, count: int, channels: int, scale: float) -> None:
    """`count` pixels of `x` from `first` on, then zeros."""
    step = pitch(channels)
    whole = channels // LANES * LANES  # these need no masks, which some processors are slow with
    for p in range(count):
        at = (first + p) * channels
        for c in range(0, whole, LANES):
            store(tile, p * step + c, LANES, load(x, at + c, LANES) * scale)
        if whole < channels:
            store(tile, p * step + whole, LANES, load(x, at + whole, channels - whole) * scale)
    if count < TILE:
        tile[count * step :] = 0


@stage
def write(x: Array, tile: Array, residual: Array, first: int, count: int, channels: int, scale: float) -> None:
    step = pitch(channels)
    whole = channels // LANES * LANES
    for p in range(count):
        at = (first + p) * channels
        for c in range(0, whole, LANES):
            _put(x, residual, at + c, LANES, load(tile, p * step + c, LANES) * scale)
        if whole < channels:
            _put(x, residual, at + whole, channels - whole, load(tile, p * step + whole, LANES) * scale)


@inlined
def _put(x: Array, residual: Array, at: int, lanes: int, value: Vector) -> None:
    store(x, at, lanes, value + load(residual, at, lanes) if len(residual) else value)


@stage
def centre(tile: Array, scales: Array, channels: int, eps: float) -> None:
    """Subtract each pixel's mean, and note one over its deviation in `scales`. LANES pixels go at once."""
    step = pitch(channels)
    for p in range(0, TILE, LANES):
        sums = squares = repeated(splat(0.0), LANES)
        for c in range(0, channels, LANES):
            sums = add_scaled(sums, load_block(tile, p * step + c, step, LANES, LANES), splat(1.0))
        store(scales, p, LANES, totals(sums) / channels)
        for c in range(0, channels, LANES):
            values = load_block(tile, p * step + c, step, LANES, LANES)
            centred = add_scaled(values, splat_block(scales, p, 1, LANES), first_lanes(splat(-1.0), channels - c))
            squares = add_products(squares, centred, centred)
            store_block(tile, p * step + c, step, LANES, centred)
        store(scales, p, LANES, 1.0 / sqrt(totals(squares) / channels + eps))


@stage
def rescale(out: Array, tile: Array, scales: Array, weight: Array, bias: Array) -> None:
    """Finish the norm that `centre` began."""
    channels = len(weight)
    step = pitch(channels)
    for c in range(0, step - LINE, LANES):
        gain, shift = load(weight, c, channels - c), load(bias, c, channels - c)
        for p in range(TILE):
            store(out, p * step + c, LANES, load(tile, p * step + c, LANES) * scales[p] * gain + shift)


@stage
def norm_backward(grad: Array, sums: Array, centred: Array, scales: Array, weight: Array) -> None:
    """Turn `grad` into the input's. Add those of the weight and the bias to the two rows of `sums`."""
    channels = len(weight)
    step = pitch(channels)
    for c in range(0, channels, LANES):
        gain, by_weight, by_bias = load(weight, c, channels - c), splat(0.0), splat(0.0)
        for p in range(TILE):
            g = load(grad, p * step + c, LANES)
            by_weight, by_bias = by_weight + g * scales[p] * load(centred, p * step + c, LANES), by_bias + g
            store(grad, p * step + c, LANES, g * scales[p] * gain)
        store_block(
            sums, c, step, LANES, add_scaled(load_block(sums, c, step, LANES, 2), (by_weight, by_bias), splat(1.0))
        )
    for p in range(0, TILE, LANES):
        along_ones = along_values = repeated(splat(0.0), LANES)
        for c in range(p * step, p * step + channels, LANES):
            along_ones = add_scaled(along_ones, load_block(grad, c, step, LANES, LANES), splat(1.0))
        for c in range(p * step, p * step + channels, LANES):
            values = load_block(centred, c, step, LANES, LANES)
            along_values = add_products(along_values, load_block(grad, c, step, LANES, LANES), values)
        scale = load(scales, p, LANES)
        store(scales, TILE, LANES, totals(along_ones) / channels)
        store(scales, TILE + LANES, LANES, totals(along_values) * scale * scale / channels)
        for c in range(p * step, p * step + channels, LANES):
            for i in range(LANES):
                correction = load(centred, c + i * step, LANES) * scales[TILE + LANES + i] + scales[TILE + i]
                store(grad, c + i * step, LANES, load(grad, c + i * step, LANES) - correction)


@stage
def linear(out: Array, tile: Array, matrix: Array, bias: Array, inputs: int, outputs: int) -> None:
    """`matrix` is (inputs, pitch(outputs)), and `bias` may be empty."""
    step = pitch(outputs)
    for o in range(0, outputs, PANEL):
        pair = load(bias, o, len(bias) - o), load(bias, o + LANES, len(bias) - o - LANES)
        for p in range(TILE):
            store_block(out, p * step + o, LANES, LANES, pair)
        multiply(out, o, tile, 0, (pitch(inputs), 1), matrix, o, step, TILE, inputs, True)


@stage
def add_linear_gradients(sums: Array, bias_sums: Array, grad: Array, tile: Array, inputs: int, outputs: int) -> None:
    """`sums` is (pitch(outputs), pitch(inputs))."""
    step = pitch(outputs)
    for i in range(0, inputs, PANEL):
        multiply(sums, i, grad, 0, (1, step), tile, i, pitch(inputs), outputs, TILE, True)
    for o in range(0, outputs, LANES):
        total = splat(0.0)
        for p in range(TILE):
            total += load(grad, p * step + o, LANES)
        store(bias_sums, o, LANES, load(bias_sums, o, LANES) + total)


@inlined
def _normal(x: Vector) -> tuple[Vector, Vector]:
    """The normal distribution Φ(x), within 10⁻⁷ (Abramowitz and Stegun, 26.2.17), and its density."""
    density = exp2(x * x * -0.7213475204444817 - 1.3257480647361592)
    t = 1.0 / (1.0 + 0.2316419 * absolute(x))
    series = 0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    tail = density * t * series
    return where_less(x, 0.0, tail, 1.0 - tail), density


@stage
def gelu(tile: Array, slopes: Array, channels: int) -> None:
    """In place. Its derivative goes to `slopes`, unless that is empty."""
    step = pitch(channels)
    for p in range(0, TILE * step, step):
        for at in range(p, p + channels, LANES):
            x = load(tile, at, LANES)
            share, density = _normal(x)
            store(tile, at, LANES, x * share)
            if len(slopes):
                store(slopes, at, LANES, share + x * density)


@stage
def gelu_backward(grad: Array, slopes: Array, channels: int) -> None:
    step = pitch(channels)
    for p in range(0, TILE * step, step):
        for at in range(p, p + channels, LANES):
            store(grad, at, LANES, load(grad, at, LANES) * load(slopes, at, LANES))
