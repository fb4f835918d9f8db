"""Runs pages of the manual: a block that starts with `# name` is a file, and a line of an `sh` block is a command."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from skimage import data

from unmurk.cli import main
from unmurk.images import read_rgb, to_tensor, write_image


def blocks(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def write_files(page="plugins.md", shorter=("", "")):
    for _, text in blocks(page):
        if name := re.match(r"# (\S+)\n", text):
            Path(name[1]).write_text(text.replace(*shorter), encoding="utf-8")


def run_page(page, capsys, shorter=("", "")):
    """On one photo, which is returned."""
    write_files(page, shorter)
    clean = np.tile(np.linspace((60, 90, 200), (180, 140, 70), 45).astype(np.uint8), (31, 1, 1))
    write_image(Path("photos/sky.png"), clean)
    for line in (line for language, text in blocks(page) if language == "sh" for line in text.splitlines()):
        program, *words = shlex.split(line)
        assert (program, main(words)) == ("unmurk", 0), f"{line}\n{capsys.readouterr()}"
    return clean


def test_the_page_on_extending_the_trainer_runs_every_part(capsys):
    assert run_page("extending.md", capsys).shape == read_rgb(Path("restored/sky.png")).shape
    optimizer = torch.load("experiments/pyramid/training_states/20.state")["model"]["optimizers"][0]
    assert optimizer["param_groups"][0]["lr"] == pytest.approx(2e-4) and not optimizer["state"]


def test_the_tutorial_trains_a_net_that_removes_grain(capsys):
    clean = run_page("plugins.md", capsys)
    grainy, restored = read_rgb(Path("grainy/sky.png")), read_rgb(Path("restored/sky.png"))
    assert np.abs(restored - clean.astype(int)).mean() < 0.6 * np.abs(grainy - clean.astype(int)).mean()
    (exported,) = onnxruntime.InferenceSession("tiny.onnx").run(None, {"image": to_tensor(grainy)[None].numpy()})
    np.testing.assert_allclose(exported[0].transpose(1, 2, 0).clip(0, 1) * 255, restored, atol=0.51)


def test_the_tutorials_package_installs_and_is_found(python, tmp_path):
    write_files()
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check"]
    python("-m", "pip", "install", *offline, "--target", "site", ".")
    Path("tiny_net.py").unlink()
    done = python("-c", "import unmurk; print(unmurk.create('TinyNet'))", PYTHONPATH=str(tmp_path / "site"))
    assert done.stdout.startswith("TinyNet(")


def test_the_walk_through_improves_on_the_shipped_model(capsys):
    """The targets are tinted, which the shipped model cannot know."""
    for part, photo in (("train", data.coffee()), ("val", data.coffee()[::-1]), ("test", data.coffee()[:, ::-1])):
        write_image(Path("pairs", part, "dark/a.png"), photo[::5, ::6] // 6)
        write_image(Path("pairs", part, "bright/a.png"), (photo[::5, ::6] * (0.5, 0.8, 1)).astype(np.uint8))
    run_page("your-own-model.md", capsys, ("total_iter: 200", "total_iter: 60"))
    mine, shipped = (json.loads(Path("results", name, "test.json").read_text()) for name in ("mine", "shipped"))
    assert mine["mean"]["psnr"] > shipped["mean"]["psnr"] + 1
    assert f"{mine['mean']['psnr']:.2f}" in Path("my-model/README.md").read_text("utf-8")
    assert Path("my-model.onnx").exists()
