"""The shipped models, on scikit-image's photos, which none of them was trained on."""

import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import unmurk
from unmurk.cli import main
from unmurk.data.degradations.mix import Mix
from unmurk.images import read_photo, write_image
from unmurk.weights import SHIPPED, find_weights, shipped_names

NAMES = ["dehaze", "famamba-weather", "freanet-dehaze", "freanet-lowlight", "lowlight"]


@pytest.fixture(scope="module")
def photos():
    return [data.astronaut(), data.coffee(), data.chelsea()]


def test_the_models_ship_in_20_megabytes_with_their_cards():
    assert shipped_names() == [*NAMES, "weather"]
    assert sum(find_weights(name).stat().st_size for name in NAMES) <= 20e6
    for name in NAMES:
        assert f"pretrained/{name.replace('-', '_')}.yml" in (SHIPPED / f"{name}.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "degradation"),
    [
        ("dehaze", "haze"),
        ("freanet-dehaze", "haze"),
        ("lowlight", "low_light"),
        ("freanet-lowlight", "low_light"),
        ("weather", "snow"),
        ("weather", "raindrops"),
    ],
)
def test_a_model_undoes_its_degradation(name, degradation, photos):
    restore, degrade, rng = unmurk.load(name), Mix([degradation]), np.random.default_rng(0)
    pairs = [(clean, degrade(clean, rng)[1]) for clean in photos]
    assert np.mean([psnr(clean, restore(degraded)) - psnr(clean, degraded) for clean, degraded in pairs]) > 3


@pytest.mark.parametrize("name", ["dehaze", "lowlight"])
def test_a_flat_colour_stays_flat(name):
    restore = unmurk.load(name)
    for colour in (0, 10, 30, 128, 200, 255, (20, 8, 3), (90, 140, 220)):
        assert np.ptp(restore(np.full((150, 200, 3), colour, np.uint8)), axis=(0, 1)).max() <= 2


@pytest.mark.parametrize(("name", "least"), [("dehaze", 32), ("lowlight", 32), ("freanet-dehaze", 30), ("weather", 30)])
def test_a_clean_photo_comes_to_no_harm(name, least, photos):
    restore = unmurk.load(name)
    assert min(psnr(clean, restore(clean)) for clean in photos) > least


def test_the_first_example_of_the_readme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dark = data.coffee()[::2, ::2] // 8
    write_image(tmp_path / "photo.jpg", dark)
    assert main(["restore", "photo.jpg", "-o", "out", "--model", "lowlight"]) == 0
    assert read_photo(tmp_path / "out/photo.jpg").pixels.mean() > 3 * dark.mean()
