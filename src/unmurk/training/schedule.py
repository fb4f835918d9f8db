"""The learning rate of each step of a run."""

from inspect import isclass
from typing import Any

import torch
from torch.optim import Optimizer

from unmurk.config.types import Train
from unmurk.errors import UnmurkError
from unmurk.optimization.schedule import Moment, find_schedule


class Schedule:
    """A linear warm-up, then the option file's scheduler. The settings of a step depend only on its number."""

    def __init__(self, train: Train, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.warmup, self.total = max(1, train.warmup_iter or 1), train.total_iter or 1
        self.curve = find_schedule(train.scheduler.type) if train.scheduler else lambda at: at.base_rate
        self.arguments = train.scheduler.arguments if train.scheduler else {}
        for group in optimizer.param_groups:
            group["initial_lr"] = group["lr"]
        try:
            self._stepper = self._on_a_copy() if isclass(self.curve) else None
            ends = () if self._stepper else (self.warmup, self.total)
            lowest = min((self._settings(iteration)[0]["lr"] for iteration in ends), default=0)
        except (ValueError, TypeError, ZeroDivisionError) as error:
            advice = "It needs positive lengths, and one weight for each restart"
            raise UnmurkError(f"train.scheduler: {error if isclass(self.curve) else advice}") from error
        if lowest < 0 or self.arguments.get("gamma", 0) < 0:
            raise UnmurkError("train.scheduler gives a negative learning rate")

    def apply(self, iteration: int) -> None:
        """Set the optimiser up for step `iteration`, counted from 1."""
        for group, settings in zip(
            self.optimizer.param_groups, self._settings(max(iteration, self.warmup)), strict=True
        ):
            group.update(settings)
            if iteration < self.warmup:
                group["lr"] = (settings["lr"] if self._stepper else group["initial_lr"]) * iteration / self.warmup

    def _settings(self, iteration: int) -> list[dict[str, Any]]:
        if not self._stepper:
            moments = (
                Moment(group["initial_lr"], iteration - 1, self.warmup - 1, self.total)
                for group in self.optimizer.param_groups
            )
            return [{"lr": self.curve(at, **self.arguments)} for at in moments]
        try:
            while self._stepper.last_epoch < iteration - self.warmup:  # after a resume, this replays the run so far
                self._stepper.step()
        except ValueError as error:
            raise UnmurkError(f"train.scheduler ends before the run does: {error}") from error
        groups = self._stepper.optimizer.param_groups
        return [{key: group[key] for key in ("lr", "betas", "momentum") if key in group} for group in groups]

    def _on_a_copy(self) -> Any:
        """torch's schedulers read back the rate that they set, which the warm-up and a resume would disturb."""
        groups = [group | {"params": [torch.zeros(())]} for group in self.optimizer.param_groups]
        for group in groups:
            del group["initial_lr"]
        copy = Optimizer(groups, self.optimizer.defaults)
        vars(copy)["_opt_called"] = True  # or it warns that the optimiser has not stepped
        return self.curve(copy, **self.arguments)
