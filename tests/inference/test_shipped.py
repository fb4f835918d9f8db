"""The shipped models, on scikit-image's photos, which none of them was trained on."""

import json
from pathlib import Path

import numpy as np
import pytest
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import unmurk
from unmurk.cli import main
from unmurk.data.degradations.mix import Mix
from unmurk.images import read_photo, write_image
from unmurk.inference.auto import CLASSIFIER
from unmurk.weights import SHIPPED, checksum_of, find_weights, load_weights, shipped_names

NAMES = ["dehaze", "famamba-weather", "freanet-dehaze", "freanet-lowlight", "lowlight", "weather"]


@pytest.fixture(scope="module")
def photos():
    return [data.astronaut(), data.coffee(), data.chelsea()]


def test_the_models_ship_in_20_megabytes_with_their_cards():
    assert shipped_names() == NAMES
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
        ("weather", "rain_streaks"),
        ("famamba-weather", "snow"),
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


def test_weather_keeps_fine_patterns():
    rows, columns = np.indices((128, 128))
    combed = data.astronaut()[:128, 150:278].copy()
    combed[::2] = np.roll(combed[::2], 6, 1)
    for pattern in (((rows + columns) % 2 * 255).astype(np.uint8), combed, data.page()):
        assert psnr(pattern, unmurk.load("weather")(pattern)) > 35


def test_auto_was_fitted_to_the_models_that_ship():
    fitted = json.loads(CLASSIFIER.read_bytes())["fitted_to"]
    assert fitted == {name: checksum_of(load_weights(find_weights(name)).tensors) for name in fitted}


@pytest.mark.parametrize(
    ("degradations", "expected"),
    [
        ([], []),
        (["haze"], ["dehaze"]),
        ([{"low_light": {"stops": 4}}], ["lowlight"]),
        ([{"snow": {"density": 5000}}], ["weather"]),
        ([{"motion_blur": {"length": 13}}], ["deblur"]),
        ([{"snow": {"density": 5000, "veil": 3}}], ["weather", "dehaze"]),
    ],
)
def test_auto_picks_what_a_photo_needs(degradations, expected):
    photo = data.astronaut()
    for degradation in degradations:
        photo = Mix([degradation])(photo, np.random.default_rng(0))[1]
    assert list(unmurk.load().choose(photo)) == expected


def test_with_no_model_named_it_says_what_it_did_and_copies_a_good_photo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / "in/good.jpg", data.astronaut())
    write_image(tmp_path / "in/dark.jpg", data.coffee() // 8)
    assert main(["restore", "in", "-o", "out"]) == 0
    said = capsys.readouterr().out
    assert "dark.jpg: lowlight" in said and "good.jpg: needs nothing" in said
    assert Path("out/good.jpg").read_bytes() == Path("in/good.jpg").read_bytes()
