"""How long a piece of work takes."""

from collections.abc import Callable
from time import perf_counter

import torch

from unmurk.support.devices import cuda_works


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
