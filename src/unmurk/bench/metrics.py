"""PSNR with SSIM, against BasicSR's functions."""

from collections.abc import Iterator
from functools import partial

import torch

from unmurk.bench.row import Row
from unmurk.discovery.registry import METRICS
from unmurk.images import to_array
from unmurk.metrics.pixels import quantised
from unmurk.metrics.scoring import Scorer
from unmurk.support.devices import default_device
from unmurk.support.timing import best_seconds


def run() -> Iterator[Row]:
    for width, height in [(256, 256), (600, 400), (1680, 1120)]:
        clean = quantised(torch.rand(3, height, width, device=default_device()), 255)
        restored = clean + 0.05 * torch.randn_like(clean)
        # BasicSR starts from arrays that are already 8-bit; ours also clamps and rounds.
        arrays = to_array(restored), to_array(clean)
        theirs = sum(
            best_seconds(partial(METRICS.find(name), *arrays, crop_border=0), budget=0.5)
            for name in ("calculate_psnr", "calculate_ssim")
        )
        ours = best_seconds(partial(Scorer().score, restored, clean), budget=0.5)
        yield Row(f"PSNR and SSIM, {width}×{height}", ours, theirs, "BasicSR")
