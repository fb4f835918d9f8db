"""The recipes of the shipped models, on miniatures of their data."""

import json
import math
from pathlib import Path

import pytest
from miniatures import picture, save, write_miniature

from unmurk.cli import main
from unmurk.config.loading import load_options
from unmurk.weights import find_weights, load_weights

NAMES = ["dehaze", "lowlight", "weather", "freanet_dehaze", "freanet_lowlight", "famamba_weather"]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    for layout in ("lolv1", "dense-haze"):
        download = write_miniature(layout, folder / layout, size=(24, 32))
        assert main(["prepare", str(download), str(folder / "datasets" / layout), "--layout", layout]) == 0
    names = "haze-ihaze", "haze-revide", "haze-hsts", "haze-hazerd", "raindrop", "rain-streaks"
    real = [f"real/{name}/{side}" for name in names for side in ("input", "gt")]
    for part in ("photos/train", *real):
        save(folder / "datasets" / part / "a.png", picture(part, 24, 32))
    photos = folder / "datasets/photos/train"
    assert main(["prepare", "--gt", str(photos), f"{photos}.lmdb"]) == 0
    return folder / "datasets"


@pytest.mark.parametrize("name", NAMES)
def test_a_recipe_fine_tunes_and_tests_its_shipped_model(name, datasets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("datasets").symlink_to(datasets)
    file = f"pretrained/{name}.yml"
    shipped = name.replace("_", "-")
    start = f"path:pretrain_network_g={shipped}"
    brief = ["train:total_iter=2", "train:warmup_iter=0", "datasets:train:gt_size=16", "logger:use_tb_logger=false"]
    assert main(["train", "-opt", file, "--force_yml", start, *brief]) == 0
    trained = load_weights(Path("experiments", name, "models/net_g_best.safetensors"))
    assert trained.network.items() >= load_weights(find_weights(shipped)).network.items()

    assert main(["test", "-opt", file, "--force_yml", start]) == 0
    options = load_options(file)
    sets = (options.sets_of("test") or options.sets_of("val")).values()
    scores = [json.loads(Path("results", name, f"{each.name}.json").read_text())["mean"]["ssim"] for each in sets]
    assert scores
    assert all(map(math.isfinite, scores))


@pytest.mark.parametrize("name", NAMES)
def test_training_validation_and_test_read_different_data(name):
    def roots(sets):
        listed = (each.get("dataroot") or each["dataroot_gt"] for each in sets)
        return {Path(root) for entry in listed for root in (entry if isinstance(entry, list) else [entry])}

    options = load_options(f"pretrained/{name}.yml")
    train = roots(options.datasets["train"].plain()["sets"].values())
    val, test = (roots(each.plain() for each in options.sets_of(phase).values()) for phase in ("val", "test"))
    assert train and val
    for one, other in ((train, val), (train, test), (val, test)):
        assert not any(a.is_relative_to(b) or b.is_relative_to(a) for a in one for b in other)
