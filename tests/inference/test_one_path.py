"""Validation, `test`, `restore`, `serve` and `export` give one picture from one file."""

import json
from pathlib import Path

import numpy as np
import pytest
from skimage import data

import unmurk
from unmurk.cli import main
from unmurk.images import read_rgb, write_image
from unmurk.web.restoring import restore_upload
from unmurk.weights import find_weights, load_weights, shipped_names

PAIRS = "{dataroot_lq: lq, dataroot_gt: gt}"


@pytest.fixture(autouse=True)
def pair(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean = data.coffee()[::3, ::4]  # larger than any shipped model's window
    write_image(Path("gt/a.png"), clean)
    write_image(Path("lq/a.png"), clean // 3 + 20)
    Path("run.yml").write_text(f"datasets: {{test: {PAIRS}}}")


def scores(file="results/run/test.json"):
    return json.loads(Path(file).read_text())


def run_test(name, *overrides):
    assert main(["test", "-opt", "run.yml", "--force_yml", f"path:pretrain_network_g={name}", *overrides]) == 0
    return read_rgb(Path("results/run/visualization/test/a.png"))


@pytest.mark.parametrize("name", shipped_names())
def test_the_interfaces_agree_on_a_shipped_model(name, tmp_path, capsys):
    mode = load_weights(find_weights(name)).details.get("inference", "whole")
    assert main(["restore", "lq", "-o", "out", "--model", name]) == 0
    restored = read_rgb(Path("out/a.png")).astype(int)
    assert np.abs(run_test(name) - restored).max() <= 1
    assert main(["evaluate", "out", "gt", "--json", "folder.json"]) == 0
    assert scores()["mode"] == scores("folder.json")["mode"] == mode.replace("scales", "whole")  # for so small a photo
    assert scores()["mean"] == pytest.approx(scores("folder.json")["mean"], abs=1e-3)
    restore_upload(unmurk.load(name), Path("lq/a.png"), tmp_path / "served.png", print)
    assert np.array_equal(read_rgb(Path("served.png")), restored)

    status = main(["export", name, "-o", "net.onnx"])
    if mode != "whole":
        assert status == 1 and "--mode whole" in capsys.readouterr().err and not Path("net.onnx").exists()
        return
    image = read_rgb(Path("lq/a.png")).transpose(2, 0, 1)[None] / np.float32(255)
    (output,) = pytest.importorskip("onnxruntime").InferenceSession("net.onnx").run(None, {"image": image})
    assert np.abs(255 * output[0].transpose(1, 2, 0).clip(0, 1) - restored).max() < 0.6


def test_options_set_the_mode_and_the_ensemble():
    expected = unmurk.load("freanet-dehaze", mode="whole", ensemble=True)(read_rgb(Path("lq/a.png"))[:32, :32])
    for side in ("lq", "gt"):
        write_image(Path(side, "a.png"), read_rgb(Path(side, "a.png"))[:32, :32])
    assert np.array_equal(run_test("freanet-dehaze", "datasets:test:mode=whole", "val:ensemble=true"), expected)
    assert scores()["mode"] == "whole with self-ensemble"


def test_a_fine_tune_keeps_the_mode_through_a_resume_and_validates_in_it():
    Path("tune.yml").write_text(f"""
        datasets:
          train: {{<<: {PAIRS}, gt_size: 16, batch_size_per_gpu: 1, num_worker_per_gpu: 0}}
          val: {PAIRS}
        network_g: {{type: FreANet-S}}
        path: {{pretrain_network_g: freanet-dehaze}}
        train: {{total_iter: 1, losses: {{pixel: {{type: L1Loss}}}}}}
        val: {{window: 40}}
        logger: {{use_tb_logger: false}}
    """)
    assert main(["train", "-opt", "tune.yml"]) == 0
    assert main(["train", "-opt", "tune.yml", "--auto_resume", "--force_yml", "train:total_iter=2"]) == 0
    best, latest = (Path(f"experiments/tune/models/net_g_{label}.safetensors") for label in ("best", "latest"))
    assert load_weights(latest).details["inference"] == "reduced" and unmurk.load(latest).window == 40
    assert load_weights(latest).network.items() >= {"depths": [1, 1, 1], "units": 2, "width": 32}.items()
    assert main(["restore", "lq", "-o", "out", "--model", str(best)]) == 0
    assert main(["evaluate", "out", "gt", "--json", "folder.json"]) == 0
    assert scores("folder.json")["mean"]["psnr"] == pytest.approx(load_weights(best).details["score"], abs=1e-3)


def test_freanet_dehaze_draws_no_bands_in_a_plain_sky():
    restored = unmurk.load("freanet-dehaze")(np.full((300, 400, 3), (200, 200, 205), np.uint8))
    assert np.ptp(restored, axis=(0, 1)).max() < 16
