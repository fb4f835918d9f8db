"""What happens to a batch between the dataset and the model: progressive sizes, and mixup."""

import random
from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import torch

from unmurk.architecture import as_fractions
from unmurk.config.types import Mixup, Progressive
from unmurk.errors import UnmurkError

Sample = dict[str, Any]


@dataclass(frozen=True)
class Curriculum:
    """It draws only from the generators that the trainer seeds."""

    stages: Progressive | None = None
    mixup: Mixup | None = None
    full_batch: int = 1

    def kept(self, iteration: int, samples: int) -> int:
        """How many of a step's samples its stage takes. The others are passed over, as in Restormer's trainer."""
        return (
            samples * self.stages.batch_sizes[_stage(self.stages, iteration)] // self.full_batch
            if self.stages
            else samples
        )

    def cropped(self, iteration: int, sample: Sample) -> Sample:
        if not self.stages:
            return sample
        size, (height, width) = self.stages.gt_sizes[_stage(self.stages, iteration)], sample["gt"].shape[-2:]
        scale = width // sample["lq"].shape[-1]
        if size > min(height, width) or size % scale:
            raise UnmurkError(f"train.progressive: {size} must be a multiple of `scale`, up to datasets.train.gt_size")
        top, left = (random.randint(0, (side - size) // scale) * scale for side in (height, width))
        return sample | {
            key: sample[key][..., top // step : (top + size) // step, left // step : (left + size) // step]
            for key, step in (("lq", scale), ("gt", 1))
        }

    def mixed(self, batch: Sample) -> Sample:
        if not self.mixup or random.random() >= self.mixup.probability:
            return batch
        share, partners = random.betavariate(self.mixup.beta, self.mixup.beta), torch.randperm(len(batch["gt"]))
        images = {key: as_fractions(batch[key]) for key in ("lq", "gt")}
        return batch | {key: own.lerp(own[partners], share) for key, own in images.items()}


def _stage(stages: Progressive, iteration: int) -> int:
    return bisect_left(list(accumulate(stages.iters[:-1])), iteration)
