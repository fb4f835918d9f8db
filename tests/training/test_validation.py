import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from unmurk.cli import main
from unmurk.images import read_rgb
from unmurk.support.environment import describe_environment
from unmurk.training.curves import draw_curves
from unmurk.weights import load_weights

MODELS = Path("experiments/run/models")


def result(name="test", run="run"):
    return json.loads(Path(f"results/{run}/{name}.json").read_text())


@pytest.mark.parametrize(("better", "pick"), [("higher", max), ("lower", min)])
def test_the_best_weights_follow_the_first_metric_and_are_what_a_test_scores(project, better, pick):
    metrics = f"val:metrics={{m: {{type: PSNR, better: {better}}}, ssim: {{type: SSIM}}}}"
    project.train(metrics, "val:val_freq=2", "train:total_iter=6")
    project.train(metrics, "val:val_freq=2", "--auto_resume")
    scores = project.state()["history"]["metrics/val/m"]
    scores[12] = float(project.log.rpartition("rgb): m ")[2].partition(",")[0])
    best = load_weights(MODELS / "net_g_best.safetensors").details
    assert list(scores) == [2, 4, 6, 8, 10, 12] and best["iteration"] == pick(scores, key=scores.get)
    assert "net_g_best.safetensors" in project.run("test", metrics)
    assert result("val")["mean"]["m"] == best["score"]


@pytest.mark.parametrize("protocol", ["rgb", "oknet", "weatherdiff"])
def test_evaluate_gives_the_same_numbers_on_the_saved_images(project, write_pairs, protocol):
    test_set = f"datasets:test={{{write_pairs('held', height=33, width=47)}, protocol: {protocol}}}"
    assert "held" not in project.train(test_set).partition("Options:")[0]
    project.run("test", test_set)
    assert (
        main(["evaluate", "results/run/visualization/test", "held/gt", "--protocol", protocol, "--json", "e.json"]) == 0
    )
    assert result()["mean"] == pytest.approx(json.loads(Path("e.json").read_text())["mean"], abs=1e-4)
    if protocol == "rgb":
        for image in result()["images"]:
            pair = (
                read_rgb(Path(folder, f"{image['name']}.png"))
                for folder in ("held/gt", "results/run/visualization/test")
            )
            assert image["psnr"] == pytest.approx(peak_signal_noise_ratio(*pair), abs=1e-4)


def test_a_test_uses_the_architecture_of_the_weights(project):
    project.train("network_g:width=7")
    assert "'width': 7" in project.run("test")


def test_a_fine_tune_is_tested_on_its_own_weights_unless_others_are_named(project):
    project.train()
    tuned = ("name=tuned", f"path:pretrain_network_g={MODELS}/net_g_4.safetensors")
    project.train(*tuned)
    assert "Scoring the weights experiments/tuned/models/net_g_best" in project.run("test", *tuned)
    other = f"{MODELS}/net_g_8.safetensors"
    assert f"Scoring the weights {other}" in project.run("test", "name=tuned", f"path:pretrain_network_g={other}")


def test_weights_picked_on_the_test_set_are_not_the_default(project, write_pairs):
    pairs = write_pairs("held")
    sets = f"datasets={{val: {{_delete_: true, {pairs}}}, test: {{{pairs}}}}}"
    project.train(sets)
    assert f"Scoring the weights {MODELS}/net_g_latest" in project.run("test", sets)


def test_a_test_with_no_weights_says_what_to_do(project):
    assert "Train first" in project.run("test", status=1)


def test_an_image_too_large_for_memory_goes_in_tiles_and_says_so(project, monkeypatch):
    project.train()
    large = "datasets:val={side: 150, images: 1}"
    project.run("test", large)
    whole = result("val")
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 40 * 2**20}))
    assert "restored in tiles" in project.run("test", large)
    assert "tiles" in result("val")["description"] and "tiles" not in whole["description"]
    assert result("val")["mean"] == pytest.approx(whole["mean"], abs=1e-3)


def test_a_set_with_no_clean_images_is_restored_without_scores(project, write_pairs):
    write_pairs("real")
    project.train()
    project.run("test", "datasets:test:dataroot_lq=real/lq")
    assert result()["mean"] == {} and read_rgb(Path("results/run/visualization/test/3.png")).shape == (24, 28, 3)


def test_a_run_leaves_curves_pictures_and_its_record(project, monkeypatch):
    monkeypatch.setattr("unmurk.training.reporter.draw_curves", draw_curves)
    monkeypatch.setattr("unmurk.training.folder.describe_environment", describe_environment)
    log = project.train("logger:use_tb_logger=true", "val:save_img=true", "datasets:val_2={type: TrainerTestSet}")
    assert "\x1b" not in log and "\r" not in log and log.count("Scores on val_2") == 3
    run = Path("experiments/run")
    assert next(run.glob("train_run_*.log")).read_text() == log
    assert "PyTorch" in (run / "environment.txt").read_text()
    assert np.std(read_rgb(run / "curves.png")) > 10 and (run / "visualization/val/2_8.png").exists()
    events = EventAccumulator("tb_logger/run").Reload()
    assert {"losses/l_pixel_opt", "lr", "metrics/val/psnr", "metrics/val_2/ssim"} <= set(events.Tags()["scalars"])
    assert [(image.step, image.width) for image in events.Images("val/0")][-1] == (12, 3 * 13)


def test_a_terminal_gets_a_bar(project, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    bars = []
    monkeypatch.setattr("unmurk.training.train.track", lambda loader, *label: bars.append(label) or loader)
    monkeypatch.setattr("unmurk.training.validation.track", lambda indices, _: indices)
    project.train()
    assert bars == [("run", 12)]


def test_the_basicsr_scripts_are_the_same_commands(project, monkeypatch):
    for command in ("train", "test"):
        monkeypatch.setattr(sys, "argv", ["script", "-opt", "options.yml"])
        with pytest.raises(SystemExit, match="0"):
            runpy.run_path(str(Path(__file__).parents[2] / "basicsr" / f"{command}.py"), run_name="__main__")
    assert len(result("val")["images"]) == 3
