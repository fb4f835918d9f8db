"""Files that a release wrote, with `write.sh`, open whole and mean the same. A folder is named after its commit."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import unmurk
from unmurk.cli import main
from unmurk.evaluation.results import Results
from unmurk.images import read_rgb, to_tensor
from unmurk.weights import load_weights

pytestmark = pytest.mark.parametrize("release", ["2754b4b"])
NETS = pytest.mark.parametrize("net", ["freanet", "famamba"])


@pytest.fixture(autouse=True)
def stored(release, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / release, tmp_path / release))


@NETS
def test_weights_give_the_same_picture(net):
    degraded, expected = (read_rgb(Path(folder, "0.png")) for folder in ("lq", net))
    assert np.abs(expected - degraded.astype(int)).mean() > 3
    assert np.abs(unmurk.load(f"{net}.safetensors")(degraded) - expected.astype(int)).max() <= 1


@NETS
def test_a_training_state_goes_on_to_the_same_weights(net):
    assert main(["train", "-opt", f"{net}.yml", "--force_yml", f"path:resume_state={net}.state"]) == 0
    files = Path(f"experiments/{net}/models/net_g_latest.safetensors"), Path(f"{net}.safetensors")
    torch.testing.assert_close(*(load_weights(file).tensors for file in files), atol=1e-4, rtol=0)


def test_a_store_holds_its_pairs():
    pairs = unmurk.DATASETS["PairedDataset"]({"phase": "test", "dataroot": "pairs.lmdb"})
    assert len(pairs) == 2
    for side in ("lq", "gt"):
        torch.testing.assert_close(pairs[1][side], to_tensor(read_rgb(Path(side, "1.png"))))


def test_results_hold_the_scores_that_their_images_get_today():
    assert main(["evaluate", "freanet", "gt", "--json", "today.json"]) == 0
    then, today = (Results.read_json(Path(file)) for file in ("scores.json", "today.json"))
    assert then.mean() == pytest.approx(today.mean(), abs=1e-4)


def test_restored_files_are_known_as_done(capsys):
    assert main(["restore", "lq", "-o", "freanet", "--model", "freanet.safetensors"]) == 0
    assert "2 already done" in capsys.readouterr().out
