import json
import os
import signal
import subprocess
import sys
import time
from importlib import resources
from pathlib import Path

import numpy as np
import pytest

from unmurk.cli import main
from unmurk.images import write_image
from unmurk.studies.plan import read_study
from unmurk.weights import load_weights

RECIPE = """
plugins: [net.py]
network_g: {type: StudyTestNet}
datasets:
  train: {dataroot_lq: lq, dataroot_gt: gt, gt_size: 8, batch_size_per_gpu: 1, num_worker_per_gpu: 0}
  test: {name: mine, dataroot_lq: lq, dataroot_gt: gt}
train: {total_iter: 3, losses: {pixel: {type: L1Loss}}}
logger: {use_tb_logger: false}
"""
NET = """
import torch
from unmurk import ARCHITECTURES

class StudyTestNet(torch.nn.Conv2d):
    def __init__(self, size: int = 1):
        super().__init__(3, 3, size, padding="same")

if "StudyTestNet" not in ARCHITECTURES:
    ARCHITECTURES.add("StudyTestNet", StudyTestNet)
"""
STUDY = "recipe: recipe.yml\nseeds: [0, 5]\nvariants:\n  plain:\n  (b) wide: {network_g: {size: 3}}\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"recipe.yml": RECIPE, "net.py": NET, "my.yml": STUDY}.items():
        Path(name).write_text(text)
    for index in range(2):
        clean = np.random.default_rng(index).integers(0, 255, (24, 32, 3), dtype=np.uint8)
        write_image(Path(f"gt/{index}.png"), clean), write_image(Path(f"lq/{index}.png"), clean // 2)


def weights_of(run):
    return load_weights(Path("experiments", run, "models/net_g_latest.safetensors"))


def test_a_study_goes_on_with_what_is_left_and_its_runs_compare(capsys):
    for index in "012":
        assert main(["study", "my.yml", "--only", index]) == 0
    assert main(["study", "my.yml"]) == 0
    assert "1 of 4 runs to go" in capsys.readouterr().err
    plain, wide = json.loads(Path("results/my/mine.json").read_text())["methods"]
    assert (plain["name"], wide["name"]) == ("plain", "(b) wide")
    assert (plain["cost"]["parameters"], wide["cost"]["parameters"]) == (12, 84)
    assert [run["weights"]["seed"] for run in wide["runs"]] == [0, 5] and wide["spread"]["psnr"] > 0
    assert r"$\pm$" in Path("results/my/mine.tex").read_text()

    runs = sorted(map(str, Path("experiments").glob("my-*")))
    assert main(["compare", *runs, "--json", "again.json", "--figure", "f.png", "--html", "r.html"]) == 0
    again = {method["name"]: method["mean"] for method in json.loads(Path("again.json").read_text())["methods"]}
    assert again == {"my-b_wide": wide["mean"], "my-plain": plain["mean"]}
    write_image(Path("gt/0.png"), np.zeros((24, 32, 3), np.uint8))
    assert main(["compare", "my-plain-seed0", "--html", "r.html"]) == 1
    assert "has changed since" in capsys.readouterr().err


def test_a_changed_variant_is_not_taken_for_finished(capsys):
    Path("my.yml").write_text("recipe: recipe.yml\nvariants: {plain: }")
    assert main(["study", "my.yml", "--only", "0"]) == 0
    assert main(["study", "my.yml", "--force_yml", "train:optim_g:type=SGD", "train:optim_g:lr=0.5"]) == 1
    assert "1 of 1 runs failed" in capsys.readouterr().err and not Path("results/my/mine.tex").exists()


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_an_interrupted_run_is_saved_and_resumed():
    words = ["study", "my.yml", "--force_yml", "logger:print_freq=1"]
    log = Path("results/my/my-plain-seed0.log")
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "unmurk", *words, "train:total_iter=999999", "--jobs=1"]
    ) as study:
        while study.poll() is None and not (log.exists() and b"iter 2/" in log.read_bytes()):
            time.sleep(0.05)
        study.send_signal(signal.SIGTERM)
    assert study.returncode == 143
    reached = weights_of("my-plain-seed0").details["iteration"]
    assert main([*words, f"train:total_iter={reached + 2}", "--only", "0"]) == 0
    assert weights_of("my-plain-seed0").details["iteration"] == reached + 2
    assert not list(Path("experiments").glob("*archived*"))


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_slurm_gets_an_array_of_the_unfinished_runs(tmp_path, monkeypatch):
    Path("sbatch").write_text(
        f"#!{sys.executable}\nimport json, sys\nprint(json.dumps(sys.argv[1:]), file=open('calls', 'a'))\nprint('7;a')"
    )
    Path("sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    words = ["study", "my.yml", "--force_yml", "datasets:test:name=it's $HOME"]
    assert main([*words, "--only", "1"]) == main([*words, "--slurm=--gpus=1 --time=5"]) == 0
    array, tables = map(json.loads, Path("calls").read_text().splitlines())
    assert {"--array=0,2,3", "--gpus=1", "--time=5"} <= set(array) and "--dependency=afterok:7" in tables
    script = array[-1].removeprefix("--wrap=")
    subprocess.run(["sh", "-c", script], env=os.environ | {"SLURM_ARRAY_TASK_ID": "2"}, check=True)
    assert Path("results/my-plain-seed5/it's $HOME.json").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("recipe: recipe.yml\nvariant: {a: }", "my.yml: variant: unknown key"),
        ("recipe: recipe.yml\nvariants: {a: , b: {network_g: {sise: 3}}}", "my.yml: network_g.sise"),
        ("recipe: recipe.yml\nvariants: {a b: , A/B: }", "would share a folder"),
        ("recipe: recipe.yml\nvariants: {a: {datasets: {test: null}}}", "nothing to score"),
        ("recipe: nowhere.yml\nvariants: {a: }", "nowhere.yml"),
    ],
)
def test_a_bad_study_starts_nothing(capsys, text, message):
    Path("my.yml").write_text(text)
    assert main(["study", "my.yml"]) == 1
    assert message in capsys.readouterr().err and not Path("experiments").exists()


@pytest.mark.parametrize(
    "name", sorted(file.name for file in (resources.files("unmurk.options") / "studies").iterdir())
)
def test_a_packaged_study_varies_the_net_and_nothing_else(name):
    runs = read_study(f"studies/{name}", ["train:losses:contrast=null", "train:losses:perceptual=null"]).runs
    rest = [run.options.model_dump(exclude={"name", "manual_seed", "network_g"}) for run in runs]
    assert all(each == rest[0] for each in rest)
    assert ("mini" in name) == (runs[0].options.datasets["train"].type == "SyntheticDataset")
    nets = {repr(sorted(run.options.network_g.arguments.items())) for run in runs}
    assert len(nets) == len({run.variant for run in runs}) > 1
