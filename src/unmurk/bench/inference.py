"""Whole nets at inference, against the time that their arithmetic alone would take, a peer, and their plain forms."""

from collections.abc import Iterator
from dataclasses import replace

import torch
import torch.nn.functional as F

from unmurk import complexity
from unmurk.architecture.building import create
from unmurk.bench.row import Row
from unmurk.bench.workloads import Workload, measure
from unmurk.support.devices import default_device
from unmurk.support.timing import best_seconds

SMALL = [
    Workload("FreANet", 256, 256),
    Workload("FreANet", 333, 211),
    Workload("FreANet-S", 256, 256),
    Workload("FA-Mamba", 128, 128),
    Workload("FA-Mamba", 152, 88),
]
LARGE = [Workload("FreANet", 1280, 720), Workload("FreANet", 1920, 1080)]


def run() -> Iterator[Row]:
    for workload in SMALL:
        yield from rows(workload, with_floors=workload.width == workload.height)
    small = SMALL[0]
    per_megapixel = measure(small).seconds / _megapixels(small)
    for workload in LARGE:
        cost, megapixels = measure(workload), _megapixels(workload)
        yield Row(f"{_title(workload)}, per megapixel", cost.seconds / megapixels, per_megapixel, "at 256×256")
        yield Row(f"{_title(workload)}, memory per megapixel", cost.megabytes / megapixels, unit="MB")
    if default_device().type == "cuda":
        for net in ("FreANet", "FreANet-S"):
            frame = Workload(net, 1920, 1080, half=True)
            yield Row(f"{_title(frame)}, bfloat16", measure(frame).seconds)


def rows(workload: Workload, with_floors: bool = True) -> Iterator[Row]:
    ours, plain = measure(workload), measure(replace(workload, plain=True))
    counts = complexity.measure(create(workload.net), workload.height, workload.width).multiply_adds
    flops = 2 * (counts["convolutions"] + counts["matrix products"])
    for name, rate in _flops_per_second().items() if with_floors else ():
        yield Row(_title(workload), ours.seconds, flops / rate, f"floor at {name} {rate / 1e9:.0f} GFLOP/s")
    if with_floors and workload.net.startswith("FreANet"):
        peer = replace(workload, net="NAFNet", plain=True, channels_last=True)
        yield Row(_title(workload), ours.seconds, measure(peer).seconds, "NAFNet, plain and channels-last")
    yield Row(_title(workload), ours.seconds, plain.seconds)


def _title(workload: Workload) -> str:
    return f"{workload.net}, {workload.width}×{workload.height}"


def _megapixels(workload: Workload) -> float:
    return workload.width * workload.height / 1e6


def _flops_per_second() -> dict[str, float]:
    """The float32 rates of a matrix product and of a 1×1 convolution. On AMD processors they differ twofold."""
    side = 1024
    matrix = torch.randn(side, side, device=default_device())
    pixels = torch.randn(1, 64, 64, side, device=default_device())
    product = best_seconds(lambda: pixels @ matrix)
    convolution = best_seconds(lambda: F.conv2d(pixels.permute(0, 3, 1, 2), matrix[:, :, None, None]))
    flops = 2 * pixels.numel() * side
    return {"convolution's": flops / convolution, "SGEMM's": flops / product}
