"""Several scales, progressive sizes, mixup, groups, freezing and losses that learn."""

import hashlib
import json
from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

import unmurk
from unmurk.config.types import Mixup, Progressive
from unmurk.training.batches import Batches, Plan
from unmurk.training.curriculum import Curriculum
from unmurk.weights import load_weights

SCALES = "network_g:type=TrainerTestScales"
LEARNT = "train:pixel_opt:type=TrainerTestLearntLoss"
STAGES = "train:progressive={iters: [5, 3, 1], gt_sizes: [6, 9, 13], batch_sizes: [3, 2, 1]}"
GROUPS = "train:param_groups={body.0: {lr: 0.001}}", "train:freeze=['*.4.bias']"


@pytest.mark.parametrize(
    "words",
    [
        [SCALES, "train:scale_weights=[1, 0.3]"],
        [SCALES, "model_type=SRModel", "train:pixel_opt:type=TrainerTestListLoss"],
        [STAGES, "train:mixup={probability: 0.5}", "datasets:train:num_worker_per_gpu=1"],
        [LEARNT],
        [LEARNT, "model_type=SRModel"],
        [*GROUPS, "train:scheduler={_delete_: true, type: OneCycleLR, max_lr: 0.01, total_steps: 12}"],
    ],
    ids=["scales", "stock scales", "stages", "learnt loss", "stock learnt loss", "groups"],
)
def test_it_trains_validates_and_resumes_exactly(project, words):
    assert "Scores on val" in project.train(*words)
    project.train(*words, "name=resumed", "path:resume_state=experiments/run/training_states/4.state")
    project.assert_same("run", "resumed")
    torch.testing.assert_close(*(project.state(name)["model"]["losses"] for name in ("run", "resumed")), rtol=0, atol=0)


def test_each_scale_meets_a_shrunk_target_with_its_weight(project):
    still = SCALES, "train:optim_g:lr=0", "train:total_iter=1", "datasets:train={side: 8, images: 3}"
    project.train(*still, "train:scale_weights=[2, 0.5]")
    net = load_weights(Path("experiments/run/models/net_g_latest.safetensors")).build()
    batch = Batches(unmurk.DATASETS["TrainerTestSet"]({"side": 8, "images": 3}), Plan(3, 3), 0, 0, 1)[1]
    full, half = net(batch["lq"])
    expected = 2 * F.mse_loss(full, batch["gt"]) + 0.5 * F.mse_loss(half, F.avg_pool2d(batch["gt"], 2))
    assert project.state(iteration=1)["history"]["losses/l_pixel_opt"][1] == pytest.approx(expected.item(), rel=1e-5)
    assert "has 3 entries, but the net returns 2" in project.train(*still, "train:scale_weights=[1, 1, 1]", status=1)


class Enlarged:
    def __len__(self):
        return 8

    def __getitem__(self, index):
        small = torch.randint(256, (3, 8, 8), dtype=torch.uint8)
        return {"lq": small, "gt": small.repeat_interleave(2, 1).repeat_interleave(2, 2)}


def test_stages_and_mixup_keep_each_pair_aligned():
    stages = Progressive(iters=[2, 1, 1], gt_sizes=[4, 10, 16], batch_sizes=[4, 3, 2])
    batches = Batches(Enlarged(), Plan(8, 4), 0, 0, 1, Curriculum(stages, Mixup(), full_batch=4))
    steps = [batches[iteration] for iteration in range(1, 6)]
    assert [tuple(step["gt"].shape[::3]) for step in steps] == [(4, 4), (4, 4), (3, 10), (2, 16), (2, 16)]
    for step in steps:
        torch.testing.assert_close(step["gt"][:, :, 1::2, ::2], step["lq"])
    assert any(((255 * step["lq"]).round() - 255 * step["lq"]).abs().max() > 0.1 for step in steps)


def test_groups_have_their_own_rates_and_frozen_parameters_stay(project):
    project.train("name=still", "train:optim_g:lr=0")
    project.train("train:param_groups={body.0: {lr: 0}, '*.weight': {weight_decay: 0.1}}", "train:freeze=['*.4.bias']")
    first, last = (project.state(name)["model"]["networks"]["net_g"] for name in ("still", "run"))
    kept = {name for name in first if name.endswith(("weight", "bias")) and torch.equal(first[name], last[name])}
    assert kept == {"body.0.weight", "body.0.bias", "body.4.bias"}


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("train:freeze=[bdy]", "'bdy' matches no parameter"),
        ("train:freeze=[body]", "nothing to train"),
        ("train:param_groups={body: {weight_decy: 0}}", "Did you mean 'weight_decay'"),
        ("train:pixel_opt={type: GANLoss, gan_type: vanilla}", "scores a discriminator"),
        ("train:scheduler={_delete_: true, type: ReduceLROnPlateau}", "follows a score"),
        (STAGES.replace("13", "14"), "up to datasets.train.gt_size"),
        (STAGES.replace("[3, 2", "[4, 2"), "raise datasets.train.batch_size_per_gpu"),
    ],
)
def test_what_cannot_work_is_refused(project, word, message):
    assert message in project.train(word, status=1)


def test_a_loss_learns_its_own_parameter_alike_on_one_rank_and_two(project, start, rendezvous):
    words = LEARNT, "network_g:noisy=false", "train:optim_g={type: SGD}"
    project.train(*words, "datasets:train:batch_size_per_gpu=4")
    shared = *words, "name=two", "datasets:train:batch_size_per_gpu=2"
    ranks = [start(*shared, RANK=str(rank), WORLD_SIZE="2", **rendezvous) for rank in range(2)]
    assert [rank.finish()[0] for rank in ranks] == [0, 0]
    one, two = (project.state(name)["model"]["losses"] for name in ("run", "two"))
    assert list(one) == ["pixel_opt.log_variance"] and one["pixel_opt.log_variance"] < -0.05
    torch.testing.assert_close(one, two, rtol=0, atol=1e-7)


def test_a_misspelt_name_does_not_score_the_weights_that_a_fine_tune_starts_from(project):
    project.train()
    Path("tune.yml").write_text(
        "_base_: options.yml\nname: tune\npath: {pretrain_network_g: experiments/run/models/net_g_4.safetensors}"
    )
    assert "There is no run experiments/tuen" in project.run("test", "name=tuen", file="tune.yml", status=1)
    assert not Path("results/tuen").exists()


def test_results_name_what_made_the_weights_and_not_what_the_file_says(project):
    project.train("manual_seed=7", "train:total_iter=4")
    project.run("test")
    results, file = (
        json.loads(Path("results/run/val.json").read_text()),
        Path("experiments/run/models/net_g_best.safetensors"),
    )
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    assert results["weights"] == {"file": str(file), "sha256": digest, "iteration": 4, "seed": 7}
    assert (results["version"], results["mode"]) == (unmurk.__version__, "whole")
    assert not any(
        key in Path("results/run/options.yml").read_text() for key in ("manual_seed", "total_iter", "pixel_opt")
    )


def test_a_missing_vgg_gives_the_lines_to_paste(project, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: 1 / 0)
    log = project.train("train:losses:contrast={type: ContrastiveVGGLoss}", status=1)
    for line in ("contrast:weights=model.safetensors", "contrast:backbone=vgg16", "contrast=null"):
        assert f"--force_yml train:losses:{line}" in log
