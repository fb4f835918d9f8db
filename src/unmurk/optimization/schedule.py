"""Learning rates as functions of the iteration. They hold no state, so warm-up and resuming cannot disturb them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch.optim import lr_scheduler

from unmurk.discovery.registry import SCHEDULERS
from unmurk.errors import UnmurkError, suggest


@dataclass(frozen=True)
class Moment:
    base_rate: float
    step: int
    """Steps already taken: what torch's schedulers call `last_epoch`."""
    peak: int
    """The step at which the warm-up ends."""
    total: int


def cosine(at: Moment, eta_min: float = 0, T_max: float | None = None) -> float:
    """Half a cosine from the end of the warm-up down to `eta_min` at iteration `T_max`, by default the last."""
    progress = (at.step - at.peak) / max(1, (T_max or at.total) - at.peak)
    return _half_cosine(at.base_rate, eta_min, progress)


def cosine_restarts(
    at: Moment, periods: Sequence[float], restart_weights: Sequence[float] | None = None, eta_min: float = 0
) -> float:
    """BasicSR's: half a cosine in each period, scaled by that period's weight."""
    return cosine_cycles(at, periods, restart_weights or [1] * len(periods), [eta_min] * len(periods))


def cosine_cycles(
    at: Moment, periods: Sequence[float], restart_weights: Sequence[float] = (1,), eta_mins: Sequence[float] = (0,)
) -> float:
    """Restormer's: the same, with a floor for each period."""
    remaining = float(at.step)
    for period, weight, floor in list(zip(periods, restart_weights, eta_mins, strict=True)):
        if remaining <= period:
            return _half_cosine(floor + weight * (at.base_rate - floor), floor, remaining / period)
        remaining -= period
    return eta_mins[-1]


def multi_step(
    at: Moment,
    milestones: Sequence[float],
    gamma: float = 0.1,
    restarts: Sequence[float] = (0,),
    restart_weights: Sequence[float] = (1,),
) -> float:
    """Multiplies by `gamma` after each milestone. A restart goes back to the first rate times its weight."""
    passed = [pair for pair in zip(restarts, restart_weights, strict=True) if pair[0] <= at.step]
    restart, weight = max(passed, default=(0, 1))
    return at.base_rate * weight * gamma ** sum(restart < milestone <= at.step for milestone in milestones)


def stepped(at: Moment, step_size: float, gamma: float = 0.1) -> float:
    """Multiplies by `gamma` every `step_size` iterations."""
    return at.base_rate * gamma ** (at.step // step_size)


def _half_cosine(high: float, low: float, progress: float) -> float:
    return low + (high - low) * (1 + math.cos(math.pi * min(progress, 1))) / 2


CURVES: dict[str, Callable[..., float]] = {
    "CosineAnnealingLR": cosine,
    "CosineAnnealingRestartLR": cosine_restarts,
    "CosineAnnealingRestartCyclicLR": cosine_cycles,
    "MultiStepLR": multi_step,
    "MultiStepRestartLR": multi_step,
    "StepLR": stepped,
}


_OF_TORCH = {name: getattr(lr_scheduler, name) for name in lr_scheduler.__all__ if name != "LRScheduler"}
_UNUSABLE = {
    "ReduceLROnPlateau": "follows a score",
    **dict.fromkeys(["LambdaLR", "MultiplicativeLR", "SequentialLR", "ChainedScheduler"], "takes Python objects"),
}


def find_schedule(name: str) -> Any:
    """A function of a `Moment`, or a class like torch's."""
    known = {**_OF_TORCH, **CURVES, **SCHEDULERS}
    if name in _UNUSABLE and name not in SCHEDULERS:
        raise UnmurkError(
            f"{name} {_UNUSABLE[name]}, so an option file cannot set it up. Write a scheduler as a plugin"
        )
    if name not in known:
        raise UnmurkError(f"Unknown scheduler '{name}'. {suggest(name, known.keys() - _UNUSABLE)}")
    return known[name]
