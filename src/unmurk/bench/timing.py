"""Timing, and the row that every benchmark reports."""

from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter

import torch

from unmurk.support.devices import cuda_works


@dataclass(frozen=True)
class Row:
    """One measurement beside its baseline. Both are costs, so the ratio `baseline / ours` is the gain."""

    work: str
    ours: float
    baseline: float | None = None
    baseline_name: str = "plain"
    unit: str = "s"


def best_seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The fastest of at least two runs, repeated for about `budget` seconds. The first run is the warm-up."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < budget:
        start = perf_counter()
        work()
        if cuda_works():
            torch.cuda.synchronize()
        times.append(perf_counter() - start)
    return min(times)
