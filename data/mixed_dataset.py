"""`MixedDataset`: training samples from several sets, each with a share of your choice."""

import random
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from torch.utils.data import Dataset

from unmurk.discovery.registry import DATASETS

from .samples import SampleOptions, dataset_error

WHOLE_BATCH_KEYS = {"gt_size", "as_integers", "batch_size_per_gpu", "num_worker_per_gpu", "dataset_enlarge_ratio"}


class Member(BaseModel):
    """One set's own keys, which its class checks, and its weight."""

    model_config = ConfigDict(extra="allow")

    type: str = "PairedDataset"
    weight: float = Field(1, gt=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _nothing_for_the_whole_batch(self) -> Self:
        for key in sorted(WHOLE_BATCH_KEYS & set(self.model_extra or ())):
            raise ValueError(f"{key} holds for all the sets. Put it under datasets.train")
        return self


@DATASETS.register()
class MixedDataset(Dataset[dict[str, Any]]):
    """Each item is a random one of a set drawn by weight, so a few real pairs can hold their own among many others."""

    class Options(SampleOptions):
        sets: dict[str, Member] = Field(min_length=1)
        """Training sets under names of your choice, each with a `type`, its keys, and a `weight` (default 1).
        They inherit the keys above."""

        @property
        def members(self) -> dict[tuple[str, str], dict[str, Any]]:
            """Each set's keys by their path, so that the option checks treat it as a set of its own."""
            return {("sets", name): member.model_dump(exclude={"weight"}) for name, member in self.sets.items()}

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt = opt
        options = self.Options.read(opt)
        if opt.get("phase") != "train":
            raise dataset_error(opt, "a MixedDataset is for training. To score several sets, use val_2, test_2, ...")
        shared = {key: opt[key] for key in ("phase", "scale", *SampleOptions.model_fields) if key in opt}
        shared["as_integers"] = False  # sets of 8 and 16 bits meet in one batch
        self._sets = [
            DATASETS.find(keys["type"])({"name": name, **shared, **keys}) for (_, name), keys in options.members.items()
        ]
        self._weights = [member.weight for member in options.sets.values()]

    def give_frames(self, side: int) -> None:
        """As `PairedDataset` does."""
        for one in self._sets:
            if not hasattr(one, "give_frames"):
                raise dataset_error(self.opt, f"the net needs each crop's frame, which a {type(one).__name__} lacks")
            one.give_frames(side)

    def __len__(self) -> int:
        return sum(map(len, self._sets))

    def __getitem__(self, index: int) -> dict[str, Any]:
        if index >= len(self):
            raise IndexError(index)  # which ends a plain loop over the set
        (chosen,) = random.choices(self._sets, self._weights)
        item = chosen[random.randrange(len(chosen))]
        # A batch needs like keys in every item, and a plugin's set need not give `gt_path`.
        keys = "lq", "gt", "lq_frame", "gt_frame", "place", "lq_path"
        return {key: item[key] for key in keys if key in item} | {"gt_path": item.get("gt_path", "")}
