"""Strip convolutions on the CPU.

A task copies one tile of a vector of channels, with its zero-padded margin, into a workspace that fits the cache,
and runs every branch there. A plane of the workspace holds one vector per pixel.
"""

from functools import partial

import numpy as np
from numba import prange
from torch import Tensor

from unmurk.ops.cpu import Array, kernel, signed
from unmurk.ops.simd import LANES, Vector, inlined, load, splat, store, workspace
from unmurk.ops.simd_blocks import add_scaled, load_block, repeated, store_block

from . import gradients

TILE_HEIGHT, TILE_WIDTH = 64, 32
BLOCK = 8  # outputs held in registers
PITCH = (TILE_WIDTH + 1) * LANES  # of planes with no side margin; odd, so that a column spreads over the cache's sets


@inlined
def _slide(sums: Vector, taps: Array, tap: int, tap_step: int, size: int, signal: Array, at: int, step: int) -> Vector:
    """sums[i] + Σₜ taps[t]·signal[i + t]. It reads one step past the last product."""
    window = load_block(signal, at, step, LANES, BLOCK)
    for t in range(size):
        sums = add_scaled(sums, window, load(taps, tap + t * tap_step, LANES))
        window = window[1:] + load_block(signal, at + (BLOCK + t) * step, 0, LANES, 1)
    return sums


@inlined
def _tile(task: int, shape: tuple[int, ...], steps: tuple[int, ...]) -> tuple[int, ...]:
    """A task's first channel, its image's start in memory, and its tile's top, left, height and width."""
    _, height, width, channels = shape
    task, block = divmod(signed(task), -(-channels // LANES))
    task, across = divmod(task, -(-width // TILE_WIDTH))
    image, down = divmod(task, -(-height // TILE_HEIGHT))
    c, top, left = block * LANES, down * TILE_HEIGHT, across * TILE_WIDTH
    return c, image * steps[0] + c, top, left, min(TILE_HEIGHT, height - top), min(TILE_WIDTH, width - left)


@inlined
def _gather(x: Array, shape: tuple[int, ...], steps: tuple[int, ...], tile: tuple[int, ...], margin: int) -> Array:
    """The tile and its margin as a plane of TILE_WIDTH + 2·margin + 1 columns. Rows outside the image stay unset."""
    _, height, width, channels = shape
    c, origin, top, left, rows, columns = tile
    pitch = (TILE_WIDTH + 2 * margin + 1) * LANES
    plane = workspace((rows + 2 * margin) * pitch)
    for y in range(max(0, top - margin), min(height, top + rows + margin)):
        for j in range(-(-columns // BLOCK) * BLOCK + 2 * margin):
            column = left - margin + j
            value = load(x, origin + y * steps[1] + column * steps[2], channels - c if 0 <= column < width else 0)
            store(plane, (y - top + margin) * pitch + j * LANES, LANES, value)
    return plane


@inlined
def _gather_filters(filters: Array, c: int, channels: int) -> Array:
    taps = workspace(len(filters) // channels * LANES)
    for row in range(len(filters) // channels):
        store(taps, row * LANES, LANES, load(filters, row * channels + c, channels - c))
    return taps


@inlined
def _filter_rows(
    middle: Array, plane: Array, margin: int, taps: Array, tap: int, size: int, tile: tuple[int, ...], height: int
) -> None:
    """Fill `middle` with the horizontal convolution, from size // 2 rows above the tile to as many below."""
    _, _, top, _, rows, columns = tile
    pitch, radius = (TILE_WIDTH + 2 * margin + 1) * LANES, size // 2
    bias = repeated(load(taps, tap + size * LANES, LANES), BLOCK)
    for i in range(rows + 2 * radius):
        for j in range(0, columns, BLOCK):
            sums = repeated(splat(0.0), BLOCK)
            if 0 <= top - radius + i < height:
                at = (margin - radius + i) * pitch + (margin - radius + j) * LANES
                sums = _slide(bias, taps, tap, LANES, size, plane, at, LANES)
            store_block(middle, i * PITCH + j * LANES, LANES, LANES, sums)


@kernel
def _convolve(
    output: Array,
    x: Array,
    across: Array,
    down: Array,
    sizes: Array,
    shape: tuple[int, ...],
    steps: tuple[int, ...],
    tasks: int,
) -> None:
    height, channels = shape[1], shape[3]
    margin = max(sizes) // 2
    for task in prange(tasks):
        tile = _tile(task, shape, steps)
        c, origin, top, left, rows, columns = tile
        plane = _gather(x, shape, steps, tile, margin)
        taps_across, taps_down = _gather_filters(across, c, channels), _gather_filters(down, c, channels)
        # Spare rows take the part of the last block that hangs over the tile.
        middle, result = workspace((rows + 2 * margin + BLOCK) * PITCH), workspace((rows + BLOCK) * PITCH)
        tap = 0
        for size in sizes:
            _filter_rows(middle, plane, margin, taps_across, tap, size, tile, height)
            bias = repeated(load(taps_down, tap + size * LANES, LANES), BLOCK)
            for i in range(0, rows, BLOCK):
                for at in range(i * PITCH, i * PITCH + columns * LANES, LANES):
                    sums = _slide(bias, taps_down, tap, LANES, size, middle, at, PITCH)
                    if tap:
                        sums = add_scaled(sums, load_block(result, at, PITCH, LANES, BLOCK), splat(1.0))
                    store_block(result, at, PITCH, LANES, sums)
            tap += (size + 1) * LANES
        for i in range(rows):
            for j in range(columns):
                start = origin + (top + i) * steps[1] + (left + j) * steps[2]
                store(output, start, channels - c, load(result, i * PITCH + j * LANES, LANES))


@kernel
def _correlate(
    partial_sums: Array,
    x: Array,
    other: Array,
    filters: Array,
    sizes: Array,
    shape: tuple[int, ...],
    steps: tuple[int, ...],
    tasks: int,
) -> None:
    height, channels = shape[1], shape[3]
    margin, length = max(sizes) // 2, len(partial_sums) // tasks
    for task in prange(tasks):
        tile = _tile(task, shape, steps)
        c, _, _, _, rows, columns = tile
        plane, other_plane = _gather(x, shape, steps, tile, margin), _gather(other, shape, steps, tile, 0)
        taps = _gather_filters(filters, c, channels)
        middle, result = workspace((rows + 2 * margin + BLOCK) * PITCH), workspace(length + BLOCK * LANES)
        tap = 0
        for size in sizes:
            _filter_rows(middle, plane, margin, taps, tap, size, tile, height)
            for t in range(0, size, BLOCK):
                sums = repeated(splat(0.0), BLOCK)
                for at in range(0, columns * LANES, LANES):
                    sums = _slide(sums, other_plane, at, PITCH, rows, middle, t * PITCH + at, PITCH)
                store_block(result, tap + t * LANES, LANES, LANES, sums)
            plain_sum = splat(0.0)
            for i in range(size // 2, size // 2 + rows):
                row_sum = splat(0.0)
                for j in range(columns):
                    row_sum += load(middle, i * PITCH + j * LANES, LANES)
                plain_sum += row_sum
            store(result, tap + size * LANES, LANES, plain_sum)
            tap += (size + 1) * LANES
        for at in range(0, length, LANES):
            store(partial_sums, task * length + at, LANES, load(result, at, LANES))


def _geometry(x: Tensor) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    batch, height, width, channels = x.shape
    tasks = batch * -(-height // TILE_HEIGHT) * -(-width // TILE_WIDTH) * -(-channels // LANES)
    return tuple(x.shape), x.stride(), tasks


def strip_convolutions(output: Tensor, x: Tensor, across: Tensor, down: Tensor, sizes: list[int]) -> None:
    _convolve(output, x, across, down, np.array(sizes), *_geometry(x))


def correlate(x: Tensor, other: Tensor, filters: Tensor, sizes: list[int], transposed: bool) -> Tensor:
    shape, steps, tasks = _geometry(x.transpose(1, 2) if transposed else x)
    partial_sums = filters.new_empty(tasks, len(filters), LANES)
    _correlate(partial_sums, x, other, filters, np.array(sizes), shape, steps, tasks)
    by_block = partial_sums.unflatten(0, (-1, -(-x.shape[3] // LANES))).sum(0)
    return by_block.transpose(0, 1).flatten(1)[:, : x.shape[3]]


strip_convolutions_backward = partial(gradients.backward, strip_convolutions, correlate)
