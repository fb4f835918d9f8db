import random
from collections import Counter

import numpy as np
import pytest
import torch
from miniatures import save
from torch.utils.data import default_collate

from unmurk import UnmurkError
from unmurk.config.loading import load_options
from unmurk.data.mixed_dataset import MixedDataset


@pytest.fixture
def sets(tmp_path):
    """One pair at 16 bits whose clean side is white, and nine clean photos at 8 bits that are black."""
    for side in ("lq", "gt"):
        save(tmp_path / side / "a.png", np.full((20, 20, 3), 65535, np.uint16))
    for number in range(9):
        save(tmp_path / "clean" / f"{number}.png", np.zeros((20, 30, 3), np.uint8))
    return {
        "real": {"dataroot_lq": str(tmp_path / "lq"), "dataroot_gt": str(tmp_path / "gt"), "weight": 3},
        "made": {"type": "SyntheticDataset", "dataroot": str(tmp_path / "clean"), "degradations": ["haze"]},
    }


def draws(sets, count, seed=0, **keys):
    dataset = MixedDataset({"phase": "train", "gt_size": 8, "sets": sets, **keys})
    random.seed(seed)
    return [dataset[index % len(dataset)] for index in range(count)]


def test_sets_get_their_weights_whatever_their_sizes(sets):
    items = draws(sets, 400)
    counts = Counter(item["gt_path"] for item in items)
    assert len(counts) == 10
    assert counts.most_common(1)[0][1] / 400 == pytest.approx(0.75, abs=0.06)


def test_sets_of_different_kinds_and_depths_make_one_batch(sets):
    batch = default_collate(draws(sets, 20, as_integers=True))
    assert batch["lq"].shape == (20, 3, 8, 8)
    assert batch["gt"].unique().tolist() == [0, 1]


def test_a_set_with_no_gt_path_mixes_with_the_others(sets, monkeypatch):
    def without_gt_path(self, index):
        return {"lq": torch.ones(3, 8, 8), "gt": torch.ones(3, 8, 8), "lq_path": "a.png"}

    monkeypatch.setattr("unmurk.data.datasets.PairedDataset.__getitem__", without_gt_path)
    batch = default_collate(draws(sets, 20))
    assert {bool(path) for path in batch["gt_path"]} == {False, True}


def test_the_seed_decides_the_items(sets):
    first, again, other = (default_collate(draws(sets, 10, seed))["lq"] for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_it_refuses_to_be_scored(sets):
    with pytest.raises(UnmurkError, match="val_2"):
        MixedDataset({"phase": "val", "sets": sets})


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ("{datarot: x}", r"sets\.a\.datarot.*Did you mean 'dataroot'"),
        ("{type: Synthetic}", r"sets\.a\.type.*SyntheticDataset"),
        ("{dataroot: x, weight: 0}", r"sets\.a\.weight"),
        ("{dataroot: x, shrink: [4, 2]}", r"sets\.a\.shrink"),
        ("{dataroot: x, batch_size_per_gpu: 2}", r"sets\.a: batch_size_per_gpu.*under datasets\.train"),
        ("{dataroot: x, gt_size: 64}", r"sets\.a: gt_size.*under datasets\.train"),
        ("{type: SyntheticDataset, dataroot: x, degradations: [snwo]}", r"sets\.a.*Did you mean 'snow'"),
    ],
)
def test_a_fault_in_a_set_is_named_before_anything_is_built(member, message, tmp_path):
    (tmp_path / "run.yml").write_text(f"datasets: {{train: {{type: MixedDataset, sets: {{a: {member}}}}}}}")
    with pytest.raises(UnmurkError, match=message):
        load_options(tmp_path / "run.yml")
