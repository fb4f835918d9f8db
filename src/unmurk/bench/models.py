"""The light shipped models, from an 8-bit array to an 8-bit array, against one ordinary convolution at that size."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from unmurk.bench.row import Row
from unmurk.inference.restorer import load
from unmurk.support.devices import default_device
from unmurk.support.timing import best_seconds

SIZES = [(600, 400), (1920, 1080), (4000, 3000)]
LARGEST_CONVOLUTION = 2**21
"""Pixels. A larger one would need gigabytes, so its time is scaled up from a band of rows."""


def run() -> Iterator[Row]:
    for width, height in SIZES:
        photo = np.random.default_rng(0).integers(64, size=(height, width, 3), dtype=np.uint8)
        convolution = _convolution_seconds(width, height)
        for name in ("lowlight", "dehaze", "weather"):
            seconds = best_seconds(partial(load(name), photo), budget=2)
            yield Row(f"{name}, {width}×{height}", seconds, convolution, "3×3 from 64 to 64 channels")


@torch.no_grad()
def _convolution_seconds(width: int, height: int) -> float:
    """In the faster of the two memory layouts."""
    rows = min(height, LARGEST_CONVOLUTION // width)
    layer = torch.nn.Conv2d(64, 64, 3, padding=1, device=default_device())
    features = torch.rand(1, 64, rows, width, device=default_device())
    layouts = torch.contiguous_format, torch.channels_last
    return min(best_seconds(partial(layer, features.contiguous(memory_format=one))) for one in layouts) * height / rows
