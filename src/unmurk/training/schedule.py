"""The learning rate of each step of a run."""

from unmurk.config.types import Train
from unmurk.errors import UnmurkError
from unmurk.optimization.schedule import Moment, find_schedule


class Schedule:
    """A linear warm-up, then the option file's scheduler."""

    def __init__(self, train: Train) -> None:
        self.warmup, self.total = max(1, train.warmup_iter or 1), train.total_iter or 1
        self.curve = find_schedule(train.scheduler.type) if train.scheduler else lambda at: at.base_rate
        self.arguments = train.scheduler.arguments if train.scheduler else {}
        try:
            lowest = min(self.rate(train.optim_g.lr, iteration) for iteration in (self.warmup, self.total))
        except (ValueError, ZeroDivisionError) as error:
            raise UnmurkError("train.scheduler needs positive lengths, and one weight for each restart") from error
        if lowest < 0 or self.arguments.get("gamma", 0) < 0:
            raise UnmurkError("train.scheduler gives a negative learning rate")

    def rate(self, base_rate: float, iteration: int) -> float:
        """The rate of step `iteration`, counted from 1."""
        if iteration < self.warmup:
            return base_rate * iteration / self.warmup
        return self.curve(Moment(base_rate, iteration - 1, self.warmup - 1, self.total), **self.arguments)
