"""The three passes of the low-rank frequency branch on the CPU."""

from functools import partial

import torch
from numba import prange
from torch import Tensor

from unmurk.ops.cpu import Array, kernel, signed
from unmurk.ops.simd import LANES, REGISTERS, inlined, load, splat, store, workspace
from unmurk.ops.simd_blocks import add_outer, add_scaled, dot, load_block, repeated, splat_block, store_block

from . import gradients
from .low_rank import TAPS

# Columns are visited a few rows at a time, which the cache can hold however long a row is.
BAND = 16
STRIPE = 32  # columns in a task of `project`
HELD = TAPS if REGISTERS > TAPS else TAPS // 3  # sums that stay in registers at a time
CHUNK = 64  # lines in a task of `mix`


@inlined
def _project_line(
    lines: Array,
    line: int,
    x: Array,
    start: int,
    step: int,
    basis: Array,
    first: int,
    length: int,
    c: int,
    channels: int,
    add: bool,
) -> None:
    for k in range(0, TAPS, HELD):
        at = (line * TAPS + k) * channels + c
        sums = load_block(lines, at, channels, channels - c, HELD) if add else repeated(splat(0.0), HELD)
        for p in range(length):
            value = load(x, start + c + p * step, channels - c)
            (sums,) = add_outer((sums,), basis, (first + p) * TAPS + k, 1, (value,))
        store_block(lines, at, channels, channels - c, sums)


@kernel
def _project(lines: Array, x: Array, basis: Array, shape: tuple[int, ...]) -> None:
    batch, height, width, channels = shape
    for task in prange(batch * height):
        image, row = divmod(signed(task), height)
        for c in range(0, channels, LANES):
            line, start = image * (height + width) + row, task * width * channels
            _project_line(lines, line, x, start, channels, basis, height, width, c, channels, False)
    stripe = max(1, STRIPE * 32 // channels)
    stripes = -(-width // stripe)
    for task in prange(batch * stripes):
        image, part = divmod(signed(task), stripes)
        for top in range(0, height, BAND):
            for column in range(part * stripe, min(width, (part + 1) * stripe)):
                line, start = (
                    image * (height + width) + height + column,
                    ((image * height + top) * width + column) * channels,
                )
                rows = min(BAND, height - top)
                for c in range(0, channels, LANES):
                    _project_line(lines, line, x, start, width * channels, basis, top, rows, c, channels, top > 0)


@kernel
def _expand(output: Array, x: Array, masks: Array, lines: Array, basis: Array, shape: tuple[int, ...]) -> None:
    """An empty `x` leaves the masked term out."""
    batch, height, width, channels = shape
    bands, stripe = -(-height // BAND), max(1, STRIPE * 64 // channels)
    stripes = -(-width // stripe)
    for task in prange(batch * stripes * bands):
        rest, band = divmod(signed(task), bands)
        image, part = divmod(rest, stripes)
        top, bottom = band * BAND, min(height, (band + 1) * BAND)
        left, right = part * stripe, min(width, (part + 1) * stripe)
        first_line = image * (height + width)
        for row in range(top, bottom):
            for c in range(0, channels, LANES):
                count = channels - c
                coefficients = load_block(lines, (first_line + row) * TAPS * channels + c, channels, count, TAPS)
                real, imaginary = load_block(masks, 2 * row * channels + c, channels, count if len(x) else 0, 2)
                for column in range(left, right):
                    at = ((image * height + row) * width + column) * channels + c
                    value = dot(coefficients, splat_block(basis, (height + column) * TAPS, 1, TAPS))
                    if len(x):
                        other = load_block(masks, 2 * (height + column) * channels + c, channels, count, 2)
                        value += load(x, at, count) * (real * other[0] - imaginary * other[1])
                    store(output, at, count, value)
        for column in range(left, right):
            for c in range(0, channels, LANES):
                count = channels - c
                coefficients = load_block(
                    lines, (first_line + height + column) * TAPS * channels + c, channels, count, TAPS
                )
                for row in range(top, bottom):
                    at = ((image * height + row) * width + column) * channels + c
                    value = dot(coefficients, splat_block(basis, row * TAPS, 1, TAPS))
                    store(output, at, count, value + load(output, at, count))


@kernel
def _mask_backward(
    grad_x: Array, partial_sums: Array, grad: Array, x: Array, masks: Array, shape: tuple[int, ...]
) -> None:
    """Each band of rows adds into its own zeroed copy of the masks' gradient."""
    batch, height, width, channels = shape
    bands = -(-height // BAND)
    for task in prange(batch * bands):
        image, band = divmod(signed(task), bands)
        own = task * len(masks)
        for row in range(band * BAND, min(height, (band + 1) * BAND)):
            for c in range(0, channels, LANES):
                count = channels - c
                real, imaginary = load_block(masks, 2 * row * channels + c, channels, count, 2)
                sums = repeated(splat(0.0), 2)
                for column in range(width):
                    at, line = (
                        ((image * height + row) * width + column) * channels + c,
                        2 * (height + column) * channels + c,
                    )
                    other, g = load_block(masks, line, channels, count, 2), load(grad, at, count)
                    store(grad_x, at, count, g * (real * other[0] - imaginary * other[1]))
                    g *= load(x, at, count)
                    sums = add_scaled(sums, other, g)
                    column_sums = add_scaled(
                        load_block(partial_sums, own + line, channels, count, 2), (real, imaginary), g
                    )
                    store_block(partial_sums, own + line, channels, count, column_sums)
                store_block(partial_sums, own + 2 * row * channels + c, channels, count, sums)


@kernel
def _mix(output: Array, lines: Array, matrix: Array, inputs: int, channels: int) -> None:
    """For a matrix (M, inputs, C), where M is a multiple of 21."""
    count, outputs = len(lines) // (inputs * channels), len(matrix) // (inputs * channels)
    blocks, chunks = -(-channels // LANES), -(-count // CHUNK)
    for task in prange(blocks * chunks):
        chunk, block = divmod(signed(task), blocks)
        c = block * LANES
        # A private copy, (inputs, M) vectors: the original's rows lie too far apart to share the cache.
        packed = workspace(inputs * outputs * LANES)
        for m in range(outputs):
            for k in range(inputs):
                store(
                    packed,
                    (k * outputs + m) * LANES,
                    LANES,
                    load(matrix, (m * inputs + k) * channels + c, channels - c),
                )
        for m in range(0, outputs, HELD):
            for line in range(chunk * CHUNK, min(count, (chunk + 1) * CHUNK)):
                sums = repeated(splat(0.0), HELD)
                for k in range(inputs):
                    factor = load(lines, (line * inputs + k) * channels + c, channels - c)
                    sums = add_scaled(sums, load_block(packed, (k * outputs + m) * LANES, LANES, LANES, HELD), factor)
                store_block(output, (line * outputs + m) * channels + c, channels, channels - c, sums)


@kernel
def _mix_matrix_gradient(grad_matrix: Array, grad: Array, lines: Array, channels: int) -> None:
    count, outputs = len(lines) // (TAPS * channels), len(grad_matrix) // (TAPS * channels)
    for block in prange(-(-channels // LANES)):
        c = block * LANES
        # Private copies, as in `_mix`.
        sums, packed = workspace(outputs * TAPS * LANES), workspace(BAND * TAPS * LANES)
        sums.fill(0)
        for first in range(0, count, BAND):
            size = min(BAND, count - first)
            for row in range(size * TAPS):
                store(packed, row * LANES, LANES, load(lines, (first * TAPS + row) * channels + c, channels - c))
            for m in range(outputs):
                for k in range(0, TAPS, HELD):
                    held = load_block(sums, (m * TAPS + k) * LANES, LANES, LANES, HELD)
                    for line in range(size):
                        factor = load(grad, ((first + line) * outputs + m) * channels + c, channels - c)
                        held = add_scaled(
                            held, load_block(packed, (line * TAPS + k) * LANES, LANES, LANES, HELD), factor
                        )
                    store_block(sums, (m * TAPS + k) * LANES, LANES, LANES, held)
        for row in range(outputs * TAPS):
            store(grad_matrix, row * channels + c, channels - c, load(sums, row * LANES, LANES))


def project(lines: Tensor, x: Tensor, basis: Tensor) -> None:
    _project(lines, x, basis, tuple(x.shape))


def expand(output: Tensor, x: Tensor, masks: Tensor, lines: Tensor, basis: Tensor) -> None:
    _expand(output, x, masks, lines, basis, tuple(output.shape))


def mix(output: Tensor, lines: Tensor, matrix: Tensor) -> None:
    _mix(output, lines, matrix, *lines.shape[2:])


def mask_backward(grad: Tensor, x: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
    grad_x = torch.empty_like(x)
    partial_sums = masks.new_zeros(x.shape[0] * -(-x.shape[1] // BAND), *masks.shape)
    _mask_backward(grad_x, partial_sums, grad, x, masks, tuple(x.shape))
    return grad_x, partial_sums


def mix_backward(grad: Tensor, lines: Tensor, matrix: Tensor) -> tuple[Tensor, Tensor]:
    grad_lines, grad_matrix = torch.empty_like(lines), torch.empty_like(matrix)
    mix(grad_lines, grad, matrix.transpose(0, 1).contiguous())
    _mix_matrix_gradient(grad_matrix, grad, lines, lines.shape[3])
    return grad_lines, grad_matrix


project_backward = partial(gradients.project_backward, expand)
expand_backward = partial(gradients.expand_backward, project, mask_backward)
