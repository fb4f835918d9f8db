import pytest
import torch
from basicsr.models import lr_scheduler as stock
from torch.optim import lr_scheduler

from unmurk.config.types import Train
from unmurk.errors import UnmurkError
from unmurk.training.schedule import Schedule


def settings(scheduler, warmup=0, first=1):
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.1, momentum=0.9)
    schedule = Schedule(Train(total_iter=40, warmup_iter=warmup, scheduler=scheduler), optimizer)
    return [schedule.apply(iteration) or dict(optimizer.param_groups[0]) for iteration in range(first, 41)]


def rates(scheduler, warmup=0):
    return [group["lr"] for group in settings(scheduler, warmup)]


def stepping(make, steps=40):
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.1)
    scheduler, seen = make(optimizer), [0.1]
    for _ in range(steps - 1):
        optimizer.step()
        scheduler.step()
        seen.append(optimizer.param_groups[0]["lr"])
    return seen


@pytest.mark.parametrize(
    ("library", "name", "arguments"),
    [
        (lr_scheduler, "CosineAnnealingLR", {"T_max": 40, "eta_min": 1e-3}),
        (lr_scheduler, "ExponentialLR", {"gamma": 0.9}),
        (lr_scheduler, "PolynomialLR", {"total_iters": 30, "power": 2.0}),
        (lr_scheduler, "CosineAnnealingWarmRestarts", {"T_0": 7, "T_mult": 2}),
        (lr_scheduler, "MultiStepLR", {"milestones": [5, 20, 20], "gamma": 0.5}),
        (lr_scheduler, "StepLR", {"step_size": 7, "gamma": 0.3}),
        (stock, "MultiStepRestartLR", {"milestones": [5, 15, 30], "restarts": [0, 15], "restart_weights": [1, 0.5]}),
        (stock, "CosineAnnealingRestartLR", {"periods": [10, 30], "restart_weights": [1, 0.5], "eta_min": 1e-3}),
    ],
)
def test_schedules_equal_their_namesakes(library, name, arguments):
    expected = stepping(lambda optimizer: getattr(library, name)(optimizer, **arguments))
    assert rates({"type": name, **arguments}) == pytest.approx(expected, rel=1e-9)


def test_warm_up_reaches_the_base_rate_under_a_step_schedule():
    expected = [0.025, 0.05, 0.075] + [0.1] * 17 + [0.01] * 20
    assert rates({"type": "MultiStepLR", "milestones": [20]}, warmup=4) == pytest.approx(expected)


def test_the_cosine_starts_where_the_warm_up_ends():
    expected = stepping(lambda optimizer: lr_scheduler.CosineAnnealingLR(optimizer, 31, 1e-3), steps=31)
    assert rates({"type": "CosineAnnealingLR", "eta_min": 1e-3}, warmup=10)[9:] == pytest.approx(expected)


def test_past_its_periods_a_cosine_stays_at_its_floor():
    assert rates({"type": "CosineAnnealingRestartLR", "periods": [10], "eta_min": 1e-3})[11:] == [1e-3] * 29


@pytest.mark.parametrize(
    "scheduler",
    [
        {"type": "CosineAnnealingRestartLR", "periods": [10, 10], "restart_weights": [1]},
        {"type": "StepLR", "step_size": 0},
        {"type": "StepLR", "step_size": 3, "gamma": -1},
    ],
)
def test_a_senseless_schedule_fails_at_the_start(scheduler):
    with pytest.raises(UnmurkError, match=r"train\.scheduler"):
        rates(scheduler)


def test_a_scheduler_of_torch_sets_the_momentum_too_and_can_start_anywhere():
    cycle = {"type": "OneCycleLR", "max_lr": 0.5, "total_steps": 40}
    whole, resumed = ([(group["lr"], group["momentum"]) for group in settings(cycle, first=first)] for first in (1, 25))
    assert whole[11] == pytest.approx((0.5, 0.85)) and whole[0] == pytest.approx((0.02, 0.95))
    assert resumed == whole[24:]


def test_the_cyclic_cosine_has_a_floor_for_each_period():
    found = rates(
        {
            "type": "CosineAnnealingRestartCyclicLR",
            "periods": [10, 20],
            "restart_weights": [1, 0.5],
            "eta_mins": [0.3, 0.02],
        }
    )
    assert [found[step] for step in (0, 5, 10, 20, 30, 39)] == pytest.approx([0.1, 0.2, 0.3, 0.04, 0.02, 0.02])
