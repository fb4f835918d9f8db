"""Tones from bytes to bytes, with no float image in between."""

import numpy as np
from numba import prange

from unmurk.ops.cpu import Array, kernel, signed

STRIP = 384
"""Values across. Their share of the tones stays in the first-level cache all the way down the frame."""


@kernel
def apply_curves(output: Array, pixels: Array, wide: Array, rows: Array, height: int, cells: int) -> None:
    """`wide` is (3, cells, 3·width): the tones, already spread across. `rows` (height, cells) spreads them down."""
    length, white = len(pixels) // height, np.float32(255)
    for strip in prange(-(-length // STRIP)):
        left = signed(strip) * STRIP
        count = min(STRIP, length - left)
        mixed = np.empty((3, STRIP), np.float32)
        for row in range(height):
            mixed[:] = 0
            for cell in range(cells):
                weight = rows[row * cells + cell]
                for part in range(3 if weight > 0 else 0):
                    source, target = wide[(part * cells + cell) * length + left :], mixed[part]
                    for i in range(count):
                        target[i] += weight * source[i]
            before, after = pixels[row * length + left :], output[row * length + left :]
            veil, dark, bright = mixed[0], mixed[1], mixed[2]
            for i in range(count):
                x = np.float32(before[i]) * np.float32(1 / 255)
                level = white * (x - veil[i]) / (dark[i] + x * (bright[i] - dark[i]))
                after[i] = np.int32(min(max(level, np.float32(0)), white) + np.float32(0.5))
