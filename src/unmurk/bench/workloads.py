"""Time and peak memory of a whole net's inference or training step.

On a CPU each is measured in a fresh process, since its peak memory only ever rises.
"""

import multiprocessing
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import torch
from torch import Tensor, nn

from unmurk import discovery
from unmurk.architecture import run_padded
from unmurk.architecture.building import create
from unmurk.discovery.registry import LOSSES
from unmurk.ops.backends import use_backend
from unmurk.support.devices import default_device
from unmurk.support.process import tune_process
from unmurk.support.timing import best_seconds


@dataclass(frozen=True)
class Workload:
    net: str
    width: int
    height: int
    batch: int = 1
    losses: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Arguments by loss type. With any, the work is a training step with Adam; with none, inference."""
    plain: bool = False
    half: bool = False
    compiled: bool = False
    channels_last: bool = False


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The rise in peak memory over a run on a 32×32 image."""


def measure(workload: Workload) -> Cost:
    if default_device().type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        return _measure(workload)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, discovery.catch_up, (discovery.loaded_paths,)) as process:
        return process.submit(_measure, workload).result()


def _measure(workload: Workload) -> Cost:
    if not workload.plain:  # the baseline is what a plain PyTorch script gets
        tune_process()
    torch.manual_seed(0)
    device = default_device()
    net = create(workload.net).to(device).train(bool(workload.losses))
    with torch.no_grad():
        for parameter in net.parameters():  # as after training: deformable taps at rest would flatter the cache
            parameter.add_(torch.randn_like(parameter), alpha=0.02)
    if workload.compiled:
        net.compile()
    step = _step(net, workload, device)
    image = torch.rand(workload.batch, 3, workload.height, workload.width, device=device)
    if workload.channels_last:
        net.to(memory_format=torch.channels_last)
        image = image.contiguous(memory_format=torch.channels_last)
    with use_backend("reference" if workload.plain else None):
        if not workload.compiled:
            step(image[:, :, :32, :32])  # loads the kernels
        before = _peak_bytes(device)
        seconds = best_seconds(lambda: step(image), budget=2)
    return Cost(seconds, (_peak_bytes(device) - before) / 1e6)


def _step(net: nn.Module, workload: Workload, device: torch.device) -> Callable[[Tensor], Tensor]:
    autocast = torch.autocast(device.type, torch.bfloat16, enabled=workload.half)
    if not workload.losses:
        return torch.inference_mode()(autocast(lambda image: run_padded(net, image)))
    losses = [LOSSES.find(name)(**arguments).to(device) for name, arguments in workload.losses.items()]
    optimizer = torch.optim.Adam(net.parameters(), lr=1e-4, fused=not workload.plain)

    def train(image: Tensor) -> Tensor:
        optimizer.zero_grad()
        with autocast:
            output = run_padded(net, image)
            target = torch.rand_like(output)
            terms = [loss(output, target, *[image] * getattr(loss, "needs_degraded", False)) for loss in losses]
        torch.stack(terms).sum().backward()
        optimizer.step()
        return output

    return train


def _peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated()
    if sys.platform == "linux":  # getrusage would report the parent's peak, which survives exec
        return int(Path("/proc/self/status").read_bytes().split(b"VmHWM:")[1].split()[0]) * 1024
    return psutil.Process().memory_info().rss  # other systems give no peak of this process alone
