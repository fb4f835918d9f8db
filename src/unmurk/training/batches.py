"""A run's training batches: one unbroken stream of samples, each decided by the seed and its position alone."""

import math
import signal
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, default_collate

from unmurk import discovery
from unmurk.architecture import as_fractions
from unmurk.errors import UnmurkError
from unmurk.training.curriculum import Curriculum
from unmurk.training.randomness import Stream, seed_generators

_AS_LOADED = Curriculum()


class SampleError(UnmurkError):
    """An image cannot be loaded or scored. The run itself is sound, so it saves before it stops."""


@dataclass(frozen=True)
class Plan:
    """Which samples each step takes."""

    epoch_size: int
    batch_size: int
    """Samples in one step, over all ranks and accumulated batches."""
    start_iteration: int = 0
    start_position: int = 0

    def position_after(self, iteration: int) -> int:
        return self.start_position + (iteration - self.start_iteration) * self.batch_size

    def epochs_after(self, iteration: int) -> float:
        return self.position_after(iteration) / self.epoch_size

    def iterations_in(self, epochs: float) -> int:
        return math.ceil(round(epochs * self.epoch_size / self.batch_size, 6))


def load_sample(dataset: Any, index: int) -> dict[str, Any]:
    """One item, or an error that names its file: BasicSR's datasets do not."""
    try:
        return dataset[index]
    except UnmurkError as error:
        raise SampleError(str(error)) from error
    except Exception as error:
        paths = getattr(dataset, "paths", None)
        which = paths[index] if isinstance(paths, list) and index < len(paths) else f"item {index}"
        raise SampleError(f"The set '{dataset.opt['name']}' cannot load {which}: {error!r}") from error


def to_device(images: Tensor, device: torch.device) -> Tensor:
    """Float32 in [0, 1]. Integers cross as they are, at a quarter of the size, and are converted there."""
    return as_fractions(images.to(device, non_blocking=True)).float()


class Batches:
    """This rank's share of each step, by iteration. Each pass over the set has its own order, and drops nothing."""

    def __init__(
        self, dataset: Any, plan: Plan, seed: int, rank: int, world_size: int, curriculum: Curriculum = _AS_LOADED
    ) -> None:
        self.curriculum = curriculum
        self.dataset, self.plan, self.seed, self.rank = dataset, plan, seed, rank
        self.share = plan.batch_size // world_size
        self._order = (-1, np.empty(0, np.int64))

    def __getitem__(self, iteration: int) -> dict[str, Any] | UnmurkError:
        first = self.plan.position_after(iteration - 1) + self.rank * self.share
        try:
            positions = range(first, first + self.curriculum.kept(iteration, self.share))
            samples = [self.curriculum.cropped(iteration, self._sample(position)) for position in positions]
            if len({sample["gt"].shape for sample in samples if "gt" in sample}) > 1:
                raise UnmurkError("The training images differ in size, so a batch of them needs gt_size")
        except UnmurkError as error:
            return error  # raised in a worker, it would arrive wrapped in a traceback
        return self.curriculum.mixed(default_collate(samples))

    def _sample(self, position: int) -> dict[str, Any]:
        lap, offset = divmod(position, len(self.dataset))
        if self._order[0] != lap:
            self._order = lap, np.random.default_rng([Stream.ORDER, self.seed, lap]).permutation(len(self.dataset))
        seed_generators(self.seed, Stream.SAMPLE, position)
        return load_sample(self.dataset, int(self._order[1][offset]))


def stream(batches: Batches, iterations: range, workers: int, pin_memory: bool) -> Generator[dict[str, Any]]:
    """The batches of `iterations`, from workers that start once. Close the generator to end them."""
    loader: DataLoader[Any] = DataLoader(
        batches,  # type: ignore[arg-type]
        batch_size=None,
        sampler=iterations,
        num_workers=workers,
        collate_fn=_as_it_is,
        pin_memory=pin_memory,
        worker_init_fn=partial(_start_worker, discovery.loaded_paths),
    )
    running = iter(loader)
    try:
        for batch in running:
            if isinstance(batch, UnmurkError):
                raise batch
            yield batch
    finally:
        if workers:
            running._shutdown_workers()  # type: ignore[attr-defined]


def _as_it_is(batch: Any) -> Any:
    return batch


def _start_worker(plugins: list[Path], worker: int) -> None:
    discovery.catch_up(plugins)
    # Terminals and schedulers signal every process of a job, and a worker that died would stop the last save.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
