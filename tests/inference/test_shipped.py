"""The shipped models, on scikit-image's photos, which none of them was trained on."""

import numpy as np
import pytest
import torch
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import unmurk
from unmurk.cli import main
from unmurk.data.degradations.mix import Mix
from unmurk.images import read_photo, write_image
from unmurk.weights import SHIPPED, find_weights, load_weights, shipped_names

NAMES = ["dehaze", "lowlight", "weather"]


@pytest.fixture(scope="module")
def photos():
    return [data.astronaut(), data.coffee(), data.chelsea()]


def test_three_models_ship_in_half_precision_and_15_megabytes_with_their_cards():
    assert shipped_names() == NAMES
    assert sum(find_weights(name).stat().st_size for name in NAMES) <= 15e6
    for name in NAMES:
        assert {tensor.dtype for tensor in load_weights(find_weights(name)).tensors.values()} == {torch.float16}
        assert f"pretrained/{name}.yml" in (SHIPPED / f"{name}.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "degradation"),
    [("dehaze", "haze"), ("lowlight", "low_light"), ("weather", "snow"), ("weather", "raindrops")],
)
def test_a_model_undoes_its_degradation(name, degradation, photos):
    restore, degrade, rng = unmurk.load(name), Mix([degradation]), np.random.default_rng(0)
    pairs = [(clean, degrade(clean, rng)[1]) for clean in photos]
    assert np.mean([psnr(clean, restore(degraded)) - psnr(clean, degraded) for clean, degraded in pairs]) > 3


@pytest.mark.parametrize("name", ["dehaze", "weather"])
def test_a_clean_photo_comes_to_no_harm(name, photos):
    restore = unmurk.load(name)
    assert min(psnr(clean, restore(clean)) for clean in photos) > 30


def test_the_first_example_of_the_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dark = data.coffee()[::2, ::2] // 8
    write_image(tmp_path / "photo.jpg", dark)
    assert main(["restore", "photo.jpg", "-o", "out", "--model", "lowlight"]) == 0
    assert read_photo(tmp_path / "out/photo.jpg").pixels.mean() > 3 * dark.mean()
