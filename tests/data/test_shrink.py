import random

import numpy as np
import pytest
from miniatures import picture, save
from skimage.transform import downscale_local_mean

from unmurk.data.datasets import PairedDataset
from unmurk.data.synthetic_dataset import SyntheticDataset


@pytest.fixture(params=["paired", "synthetic"])
def crops(request, tmp_path):
    """`crops(image, ...)` gives training items of a set in which both sides are that image."""

    def crops(image, count=1, phase="train", **keys):
        for side in ("lq", "gt"):
            save(tmp_path / side / "a.png", image)
        keys |= {"phase": phase, "use_hflip": False}
        if request.param == "paired":
            dataset = PairedDataset({"dataroot_lq": tmp_path / "lq", "dataroot_gt": tmp_path / "gt", **keys})
        else:
            dataset = SyntheticDataset({"dataroot": tmp_path / "gt", "degradations": "haze", "untouched": 1, **keys})
        random.seed(0)
        items = [dataset[0] for _ in range(count)]
        assert all(item["lq"].equal(item["gt"]) for item in items)
        return [255 * item["gt"].numpy().transpose(1, 2, 0) for item in items]

    return crops


def ramp(height, width):
    return np.broadcast_to(np.arange(width, dtype=np.uint8)[:, None], (height, width, 3)).copy()


def test_a_shrunk_crop_is_the_mean_of_blocks(crops):
    image = picture("a", 48, 48)
    (crop,) = crops(image, gt_size=16, shrink=3)
    np.testing.assert_allclose(crop, downscale_local_mean(image, (3, 3, 1)), atol=0.51)


def test_factors_are_uniform_in_their_logarithm(crops):
    factors = [np.ptp(crop) / 15 for crop in crops(ramp(160, 250), 200, gt_size=16, shrink=[1, 9])]
    np.testing.assert_allclose(np.quantile(factors, [0, 0.5, 1]), [1, 3, 9], rtol=0.2)


@pytest.mark.parametrize(("height", "factor"), [(32, 2), (16, 1), (10, 1)])
def test_a_crop_that_outgrows_the_image_is_neither_squeezed_nor_enlarged(crops, height, factor):
    for crop in crops(ramp(height, 200), 5, gt_size=16, shrink=8):
        assert crop.shape == (16, 16, 3)
        assert np.ptp(crop) / 15 == pytest.approx(factor, abs=0.1)


def test_scoring_gets_the_whole_image(crops):
    (whole,) = crops(ramp(40, 50), phase="val", gt_size=16, shrink=2)
    np.testing.assert_allclose(whole, ramp(40, 50), atol=1e-3)
