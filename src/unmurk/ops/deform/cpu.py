"""DCNv3's sampling on the CPU.

A group's nine taps share a vector while their cells and weights are worked out, and its channels share one while the
cells are read. Each 2×2 cell is moved inside the image, with its weights adjusted, so reading never checks a bound.
"""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from unmurk.ops.cpu import Array, kernel, signed
from unmurk.ops.simd import (
    LANES,
    LINE,
    Vector,
    absolute,
    at_least,
    at_most,
    exp,
    first_lanes,
    floor,
    inlined,
    lane_numbers,
    largest,
    load,
    load_wide,
    splat,
    store,
    total,
    where_less,
    workspace,
)
from unmurk.ops.simd_blocks import add_scaled, dot, load_block, repeated, splat_block, store_block, totals

from .reference import TAPS

RUN = 16  # pixels whose cells are found before any is read, so that their long dependency chains overlap


@inlined
def _cell(shift: Vector, origin: int, size: int) -> tuple[Vector, Vector, Vector, Vector, Vector]:
    """Along one axis: the cell's first pixel, the weights of its two pixels, and their slopes to the right."""
    # Relative to the origin, so that precision does not fall across a large image. A NaN gives a valid cell.
    cell = floor(shift)
    cell = at_most(where_less(-origin, cell, cell, -origin), max(size - 2, 0) - origin)
    near = shift - cell
    far = near - (1.0 if size > 1 else np.inf)
    return cell + origin, _hat(near), _hat(far), _hat_slope(near), _hat_slope(far)


@inlined
def _hat(distance: Vector) -> Vector:
    return at_least(1.0 - absolute(distance), 0.0)


@inlined
def _hat_slope(distance: Vector) -> Vector:
    return where_less(distance, 0.0, where_less(distance, -1.0, 0.0, 1.0), where_less(distance, 1.0, -1.0, 0.0))


@inlined
def _readable(fields: Array, start: int) -> int:
    """Whole vectors are quicker to read. What lies past the ninth lane is never used."""
    return min(LINE, len(fields) - start)


@inlined
def _taps(fields: Array, start: int, third: int, row: int, column: int, height: int, width: int) -> tuple[Vector, ...]:
    """One group's cells along x and y, and its softmax."""
    logits = load_wide(fields, start + 2 * third, _readable(fields, start + 2 * third))
    lane = lane_numbers(logits)
    tap_row = floor((lane + 0.5) * (1 / 3))
    along_x = _cell(load_wide(fields, start, _readable(fields, start)) + (lane - 3.0 * tap_row - 1.0), column, width)
    along_y = _cell(load_wide(fields, start + third, _readable(fields, start + third)) + (tap_row - 1.0), row, height)
    logits = where_less(lane, TAPS, logits, -np.inf)
    shares = first_lanes(exp(logits - largest(logits)), TAPS)
    return along_x, along_y, shares / total(shares)


@inlined
def _note_cells(cells: Array, weights: Array, slot: int, along_x: Vector, along_y: Vector, shares: Vector) -> None:
    store_block(cells, 2 * LINE * slot, LINE, LINE, (along_x[0], along_y[0]))
    top, bottom = along_y[1] * shares, along_y[2] * shares
    corners = top * along_x[1], top * along_x[2], bottom * along_x[1], bottom * along_x[2]
    store_block(weights, 4 * LINE * slot, LINE, LINE, corners)


@inlined
def _noted(cells: Array, weights: Array, slot: int, tap: int, width: int) -> tuple[int, Vector]:
    """A tap's top-left pixel and its four weights."""
    cell, corners = np.uint64(2 * LINE * slot + tap), splat_block(weights, 4 * LINE * slot + tap, LINE, 4)
    return cells[cell + np.uint64(LINE)] * width + cells[cell], corners


@inlined
def _corners(values: Array, start: int, right: int, below: int, count: int) -> Vector:
    return load_block(values, start, right, count, 2) + load_block(values, start + below, right, count, 2)


@kernel
def _forward(output: Array, values: Array, fields: Array, shape: tuple[int, ...], rows: int, first_row: int) -> None:
    batch, height, width, channels, groups = shape
    third, group_channels = groups * TAPS, channels // groups
    right, below = channels * (width > 1), width * channels * (height > 1)
    for line in prange(batch * rows):
        image, row = divmod(signed(line), rows)
        cells, weights = np.empty(RUN * 2 * LINE, np.int32), workspace(RUN * 4 * LINE)
        for left in range(0, width, RUN):
            run, pixel = min(RUN, width - left), line * width + left
            for group in range(groups):
                for slot in range(run):
                    start = (pixel + slot) * 3 * third + group * TAPS
                    along_x, along_y, shares = _taps(fields, start, third, first_row + row, left + slot, height, width)
                    _note_cells(cells, weights, slot, along_x, along_y, shares)
                for c in range(group * group_channels, (group + 1) * group_channels, LANES):
                    count, plane = (group + 1) * group_channels - c, image * height * width * channels + c
                    for slot in range(run):
                        result = splat(0.0)
                        for tap in range(TAPS):
                            corner, weight = _noted(cells, weights, slot, tap, width)
                            result += dot(weight, _corners(values, plane + corner * channels, right, below, count))
                        store(output, (pixel + slot) * channels + c, count, result)


@kernel
def _backward(
    grad_values: Array,
    grad_fields: Array,
    grad: Array,
    values: Array,
    fields: Array,
    shape: tuple[int, ...],
    rows: int,
    first_row: int,
) -> None:
    batch, height, width, channels, groups = shape
    third, group_channels = groups * TAPS, channels // groups
    padded = -(-group_channels // LANES) * LANES
    right, below = np.int64(width > 1), width * (height > 1)  # in pixels
    # A task owns one group of one image, so the scattered sums need no atomics and always add in the same order.
    for task in prange(batch * groups):
        image, group = divmod(signed(task), groups)
        plane = image * height * width * channels + group * group_channels
        sums = workspace(height * width * padded)
        sums.fill(0)
        cells, weights = np.empty(RUN * 2 * LINE, np.int32), workspace(RUN * 4 * LINE)
        matches = workspace(RUN * 4 * LINE)  # ⟨grad, corner⟩ for each corner of each tap
        matches.fill(0)
        by_lane = workspace(4 * TAPS * LANES)  # one pixel's, before their lanes are summed
        for row in range(rows):
            for left in range(0, width, RUN):
                run, pixel = min(RUN, width - left), (image * rows + row) * width + left
                for slot in range(run):
                    start = (pixel + slot) * 3 * third + group * TAPS
                    along_x, along_y, shares = _taps(fields, start, third, first_row + row, left + slot, height, width)
                    _note_cells(cells, weights, slot, along_x, along_y, shares)
                for slot in range(run):
                    for tap in range(TAPS):
                        corner, weight = _noted(cells, weights, slot, tap, width)
                        products = repeated(splat(0.0), 4)
                        for c in range(0, group_channels, LANES):
                            count = group_channels - c
                            g = load(grad, (pixel + slot) * channels + group * group_channels + c, count)
                            start = plane + corner * channels + c
                            products = add_scaled(
                                products, _corners(values, start, right * channels, below * channels, count), g
                            )
                            for k, step in enumerate((0, right, below, below + right)):
                                start = (corner + step) * padded + c
                                store(sums, start, LANES, load(sums, start, LANES) + weight[k] * g)
                        store_block(by_lane, tap * LANES, TAPS * LANES, LANES, products)
                    for k in range(4):
                        eight = load_block(by_lane, k * TAPS * LANES, LANES, LANES, 8)
                        store(matches, (4 * slot + k) * LINE, LANES, totals(eight))
                        matches[(4 * slot + k) * LINE + 8] = total(load(by_lane, (k * TAPS + 8) * LANES, LANES))
                for slot in range(run):
                    start = (pixel + slot) * 3 * third + group * TAPS
                    along_x, along_y, shares = _taps(fields, start, third, first_row + row, left + slot, height, width)
                    at = 4 * slot * LINE
                    above = load_wide(matches, at, LINE), load_wide(matches, at + LINE, LINE)
                    match = (*above, load_wide(matches, at + 2 * LINE, LINE), load_wide(matches, at + 3 * LINE, LINE))
                    across = dot(match[:2], along_x[1:3]), dot(match[2:], along_x[1:3])
                    slopes = dot(match[:2], along_x[3:]), dot(match[2:], along_x[3:])
                    by_tap = first_lanes(shares * dot(across, along_y[1:3]), TAPS)
                    by_x, by_y = shares * dot(slopes, along_y[1:3]), shares * dot(across, along_y[3:])
                    store_block(grad_fields, start, third, TAPS, (by_x, by_y, by_tap - shares * total(by_tap)))
        for pixel in range(height * width):
            for c in range(0, group_channels, LANES):
                result = load(sums, pixel * padded + c, LANES)
                store(grad_values, plane + pixel * channels + c, group_channels - c, result)


def _shape(values: Tensor, fields: Tensor) -> tuple[int, ...]:
    return *values.shape, fields.shape[3] // (3 * TAPS)


def deform_sample(output: Tensor, values: Tensor, fields: Tensor, first_row: int) -> None:
    _forward(output, values, fields, _shape(values, fields), fields.shape[1], first_row)


def deform_sample_backward(grad: Tensor, values: Tensor, fields: Tensor, first_row: int) -> tuple[Tensor, Tensor]:
    grads = torch.empty_like(values), torch.empty_like(fields)
    _backward(*grads, grad, values, fields, _shape(values, fields), fields.shape[1], first_row)
    return grads
