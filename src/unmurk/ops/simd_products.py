"""The matrix product inside numba kernels, for operands that are already in the cache."""

from typing import Any

from unmurk.ops.cpu import Array
from unmurk.ops.simd import LANES, REGISTERS, inlined, splat
from unmurk.ops.simd_blocks import add_outer, load_block, repeated, store_block

PANEL = 2 * LANES
"""Columns of one product."""

ROW_MULTIPLE = 8 if REGISTERS == 32 else 2
_ROWS = 8 if REGISTERS == 32 else 6  # whose sums fit the registers, beside the operands


def _multiplier(size: int) -> Any:
    @inlined
    def multiply_rows(
        out: Array, to: int, a: Array, at: int, a_steps: tuple[int, int], b: Array, panel: int, pitch: int,
        depth: int, add: bool,
    ) -> None:  # fmt: skip
        left = right = repeated(splat(0.0), size)
        if add:
            left, right = load_block(out, to, pitch, LANES, size), load_block(out, to + LANES, pitch, LANES, size)
        for k in range(depth):
            near, far = load_block(b, panel + k * pitch, LANES, LANES, 2)
            left, right = add_outer((left, right), a, at + k * a_steps[1], a_steps[0], (near, far))
        store_block(out, to, pitch, LANES, left)
        store_block(out, to + LANES, pitch, LANES, right)

    return multiply_rows


_many_rows, _few_rows = _multiplier(_ROWS), _multiplier(ROW_MULTIPLE)


@inlined
def multiply(
    out: Array, to: int, a: Array, at: int, a_steps: tuple[int, int], b: Array, panel: int, pitch: int,
    rows: int, depth: int, add: bool,
) -> None:  # fmt: skip
    """Store, or add, a (rows, depth) times b (depth, PANEL), which start at `at` and `panel`, in `out` from `to` on.

    `a_steps` are the strides of a, and `pitch` is that of the rows of both b and `out`. `rows` is rounded up to
    ROW_MULTIPLE at most.
    """
    whole = rows // _ROWS * _ROWS
    for row in range(0, whole, _ROWS):
        _many_rows(out, to + row * pitch, a, at + row * a_steps[0], a_steps, b, panel, pitch, depth, add)
    for row in range(whole, rows, ROW_MULTIPLE):
        _few_rows(out, to + row * pitch, a, at + row * a_steps[0], a_steps, b, panel, pitch, depth, add)
