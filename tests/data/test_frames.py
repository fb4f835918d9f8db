import random

import numpy as np
import pytest
import torch
from miniatures import save
from torch.nn import functional as F

from unmurk.data.datasets import PairedDataset
from unmurk.data.synthetic_dataset import SyntheticDataset


@pytest.fixture
def folders(tmp_path):
    """The red and green of each pixel tell its row and column. The degraded side has half the values."""
    random.seed(0)
    rows, columns = np.indices((96, 128))
    clean = np.dstack([rows * 500, columns * 500, np.full_like(rows, 30000)]).astype(np.uint16)
    save(tmp_path / "gt/a.png", clean)
    save(tmp_path / "lq/a.png", clean // 2)
    return {"dataroot_lq": str(tmp_path / "lq"), "dataroot_gt": str(tmp_path / "gt"), "phase": "train", "gt_size": 16}


def framed(kind, options):
    dataset = kind(options)
    dataset.give_frames(32)
    return dataset


@pytest.mark.parametrize("keys", [{}, {"use_rot": True, "frame_share": [0.4, 1]}, {"shrink": [1.5, 3]}])
def test_a_crop_lies_at_its_place_in_its_frame(folders, keys):
    dataset = framed(PairedDataset, folders | keys)
    items = [dataset[0] for _ in range(30)]
    assert len({tuple(item["place"].tolist()) for item in items}) > 20
    for item in items:
        top, left, bottom, right = item["place"]
        centre = torch.stack([left + right - 1, top + bottom - 1]).view(1, 1, 1, 2)
        for side in ("lq", "gt"):
            there = F.grid_sample(item[f"{side}_frame"][None], centre, align_corners=False)
            torch.testing.assert_close(there.flatten(), item[side].mean((1, 2)), atol=2e-3, rtol=0)
        torch.testing.assert_close(2 * item["lq_frame"], item["gt_frame"], atol=1e-4, rtol=0)


def test_a_photo_smaller_than_the_crop_is_its_whole_frame(folders):
    item = framed(PairedDataset, folders | {"gt_size": 200, "shrink": [2, 3]})[0]
    assert item["lq"].shape == (3, 200, 200) and item["place"].tolist() == [0, 0, 1, 1]


def test_a_synthetic_crop_and_its_frame_share_one_haze(folders):
    options = {"dataroot": folders["dataroot_gt"], "degradations": "varied_haze", "phase": "train", "gt_size": 128}
    item = framed(SyntheticDataset, options)[0]
    torch.testing.assert_close(F.avg_pool2d(item["lq"], 4), item["lq_frame"], atol=1e-4, rtol=0)
    assert (item["lq"] - item["gt"]).abs().mean() > 0.01


def test_blend_makes_a_pair_milder_in_training_alone(folders):
    for phase, share in (("train", 0.75), ("val", 0.5)):
        item = PairedDataset(folders | {"blend": 0.5, "phase": phase})[0]
        torch.testing.assert_close(item["lq"], share * item["gt"], atol=1e-4, rtol=0)


def test_after_touches_only_the_degraded_crop(folders):
    item = framed(PairedDataset, folders | {"after": {"noise": {"levels": 10}}})[0]
    assert item["lq"][2].std() == pytest.approx(10 / 255, rel=0.15)
    assert max(item[key][2].std() for key in ("gt", "lq_frame")) < 1e-5


def test_before_changes_what_counts_as_clean(folders):
    options = {"dataroot": folders["dataroot_gt"], "before": "blank", "degradations": "untouched", "phase": "val"}
    item = SyntheticDataset(options)[0]
    assert torch.equal(item["lq"], item["gt"]) and item["gt"].std((1, 2)).max() < 0.1
