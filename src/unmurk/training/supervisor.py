"""What BasicSR's training loop holds as its model: the real one, with seeding, saving and stopping around each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from unmurk.config.types import Options
from unmurk.training import distributed
from unmurk.training.batches import Plan
from unmurk.training.checkpoints import Checkpoints
from unmurk.training.logs import logger
from unmurk.training.randomness import Stream, seed_generators
from unmurk.training.reporter import Reporter
from unmurk.training.safeguards import Safeguards
from unmurk.training.signals import Stopped, StopRequest
from unmurk.training.states import State, save_state
from unmurk.training.validation import Validator


@dataclass
class Supervisor:
    options: Options
    folder: Path
    plan: Plan
    fingerprint: dict[str, Any]
    model: Safeguards
    checkpoints: Checkpoints
    validators: Sequence[Validator]
    reporter: Reporter
    stop: StopRequest

    def __post_init__(self) -> None:
        self.iteration = self._saved_at = self.plan.start_iteration
        self._validated_at: int | None = None

    def resume_training(self, state: State) -> None:
        """The model has its state already. The validation after that save may have been cut short, so it is redone."""
        if self.iteration % (self.options.val.val_freq or 1) == 0:
            self.validation()

    def update_learning_rate(self, iteration: int, warmup_iter: int) -> None:
        """The loop's first call in each iteration."""
        if number := self.stop.agreed():
            self._save_and_stop(number)
        seed_generators(self.options.manual_seed, Stream.STEP, iteration, distributed.rank())
        self.model.update_learning_rate(iteration)

    def feed_data(self, batch: dict[str, Any]) -> None:
        self.model.feed_data(batch)

    def optimize_parameters(self, iteration: int) -> None:
        self.model.optimize_parameters(iteration)
        self.iteration = iteration
        if self.model.device.type == "cpu":  # a GPU is only asked at log lines and saves
            self.model.guard.check()

    def get_current_learning_rate(self) -> list[float]:
        return self.model.get_current_learning_rate()

    def get_current_log(self) -> dict[str, float]:
        self.model.guard.check()
        return self.model.get_current_log()

    def save(self, epoch: int = 0, current_iter: int = 0) -> None:
        if self._saved_at != self.iteration:
            self.model.guard.check(last=self.iteration == self.options.train.total_iter)
            distributed.on_first(self._write)
            self._saved_at = self.iteration

    def rescue(self) -> None:
        """Save without the other ranks, which may be waiting elsewhere."""
        if distributed.rank() == 0 and self._saved_at != self.iteration:
            self._write()
            logger.info(f"Saved iteration {self.iteration:,}. Mend the fault below, then go on with --auto_resume")

    def _write(self) -> None:
        self.checkpoints.save(self.iteration)  # first, so that a state implies its weights
        state = {
            "iteration": self.iteration,
            "position": self.plan.position_after(self.iteration),
            "fingerprint": self.fingerprint,
            "model": self.model.state_dict(),
            "inference": self.checkpoints.details.get("inference"),
            "history": self.reporter.history,
        }
        save_state(state, self.folder / "training_states", self.options.logger.keep_checkpoints)

    def validation(self, *_: Any) -> None:
        """Score every set, once an iteration however often the loop asks."""
        if self._validated_at == self.iteration:
            return
        self._validated_at = self.iteration
        for validator in self.validators:
            self._validate(validator)

    def _validate(self, validator: Validator) -> None:
        def image_file(name: str) -> Path:
            return self.folder / "visualization" / validator.name / f"{name}_{self.iteration}.png"

        results = validator.run(
            self.model,
            self.checkpoints.details,
            image_file if self.options.val.save_img else None,
            lambda: bool(self.stop.number),
        )
        if results is None:
            self._save_and_stop(self.stop.agreed())
        self.reporter.add_validation(self.iteration, validator.name, results, validator.previews)
        if validator is self.validators[0] and results.names:
            distributed.on_first(lambda: self.checkpoints.save_if_best(self.iteration, validator.name, results))

    def _save_and_stop(self, signal_number: int) -> NoReturn:
        self.save()
        logger.info(f"Stopped by a signal after iteration {self.iteration:,}. Go on with --auto_resume")
        raise Stopped(signal_number)
