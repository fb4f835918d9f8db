"""The selective scan with its reordering, against a loop over steps, and on a GPU against mamba-ssm."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import torch

from unmurk.bench.row import Row
from unmurk.ops.backends import use_backend
from unmurk.ops.selective_scan import STATES, selective_scan
from unmurk.support.devices import default_device
from unmurk.support.timing import best_seconds

DIRECTIONS = 4


def run() -> Iterator[Row]:
    on_gpu = default_device().type == "cuda"
    ours = "triton" if on_gpu else "numba"
    # A layer of the paper's net on a 128×128 image, and one of the small net on a batch of 88×72 crops.
    for batch, side, channels, rank in [(1, (64, 64), 360, 12), (3, (44, 36), 96, 3)]:
        title = f"{batch}×{side[0] * side[1]} steps, {channels} channels"
        for baseline in ["reference", *["mamba_ssm"] * bool(on_gpu and find_spec("mamba_ssm"))]:
            seconds = (_seconds(backend, batch, side, channels, rank) for backend in (ours, baseline))
            for work, fast, slow in zip(("forward", "forward and backward"), *seconds, strict=True):
                yield Row(f"{title}, {work}", fast, slow, "plain" if baseline == "reference" else "mamba-ssm")


def _seconds(backend: str, batch: int, side: tuple[int, int], channels: int, rank: int) -> tuple[float, float]:
    torch.manual_seed(0)
    with default_device():
        pixels = torch.arange(side[0] * side[1]).view(side)
        paths = torch.stack([pixels.flatten(), pixels.T.flatten()])
        inputs = (
            torch.randn(batch, pixels.numel(), channels),
            torch.randn(batch, pixels.numel(), DIRECTIONS, rank + 2 * STATES),
            torch.randn(DIRECTIONS, rank, channels) * rank**-0.5,
            torch.full((DIRECTIONS, channels), -4.0),
            -STATES * torch.rand(DIRECTIONS, STATES, channels),
            torch.ones(DIRECTIONS, channels),
        )
    for x in inputs:
        x.requires_grad_()
    scan = partial(selective_scan, *inputs, torch.cat([paths, paths.flip(1)]))
    with use_backend(backend):
        forward = best_seconds(torch.no_grad()(scan), budget=0.5)
        return forward, best_seconds(lambda: torch.autograd.grad(scan().sum(), inputs), budget=0.5)
