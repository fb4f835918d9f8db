import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import torch
from basicsr.models import build_model
from torch import nn
from torch.nn import functional as F

import unmurk
from unmurk.optimization.optimizers import OPTIMIZERS
from unmurk.training import model as model_module
from unmurk.training.ema import MovingAverage
from unmurk.weights import load_weights

LATEST = Path("experiments/run/models/net_g_latest.safetensors")
PLAIN = "network_g:noisy=false"


def test_steps_equal_a_loop_written_by_hand():
    """Built by BasicSR's own function, from options that have not been through our loader."""
    losses = {"a": {"type": "L1Loss", "loss_weight": 0.5}, "b": {"type": "MSELoss"}, "c": {"type": "WeightedTVLoss"}}
    train = {"total_iter": 5, "optim_g": {"type": "AdamW", "lr": "1e-2"}, "losses": losses, "ema_decay": 0.3}
    network = {"type": "MSRResNet", "num_feat": 4, "num_block": 1, "upscale": 2}
    opt = {"model_type": "RestorationModel", "num_gpu": 0, "is_train": True, "dist": False, "path": {}}
    model = build_model(opt | {"network_g": network, "train": train | {"grad_clip": 0.1, "accumulate": 2}})
    net = deepcopy(model.net_g).double()
    average, optimizer = deepcopy(net.state_dict()), torch.optim.AdamW(net.parameters(), 1e-2)
    for iteration in range(1, 6):
        degraded, clean = (torch.randint(256, (4, 3, side, side), dtype=torch.uint8) for side in (6, 12))
        model.feed_data({"lq": degraded, "gt": clean})
        model.optimize_parameters(iteration)

        output, target = net(degraded.double() / 255), clean.double() / 255
        variation = output.diff(dim=2).abs().mean() + output.diff(dim=3).abs().mean()
        optimizer.zero_grad()
        (0.5 * F.l1_loss(output, target) + F.mse_loss(output, target) + variation).backward()
        nn.utils.clip_grad_norm_(net.parameters(), 0.1)
        optimizer.step()
        decay = min(0.3, (1 + iteration) / (10 + iteration))
        average = {name: decay * average[name] + (1 - decay) * value for name, value in net.state_dict().items()}
    for ours, expected in ((model.net_g, net.state_dict()), (model.net_g_ema, average)):
        torch.testing.assert_close(ours.state_dict(), expected, atol=2e-5, rtol=0, check_dtype=False)


def test_the_average_covers_buffers():
    net, average = nn.BatchNorm1d(2), nn.BatchNorm1d(2)
    for each in (net, average):
        each.register_buffer("mask", torch.tensor([-torch.inf, 0.1]))
    net(torch.tensor([[10.0, 20], [10, 20]]))
    MovingAverage(average, net).update(0.75)
    assert average.running_mean.tolist() == [0.25, 0.5] and average.num_batches_tracked == 1
    assert average.mask.equal(net.mask)


def test_accumulating_equals_the_larger_batch(project):
    project.train(PLAIN, "datasets:train:batch_size_per_gpu=2", "train:accumulate=3")
    project.train(PLAIN, "datasets:train:batch_size_per_gpu=6", "name=large")
    project.assert_same("run", "large", tolerance=1e-5)


def test_activation_checkpointing_recomputes_and_changes_nothing(project, monkeypatch):
    project.train(PLAIN, "name=plain", "datasets:val=null")
    calls, tanh = [], nn.Tanh.forward
    monkeypatch.setattr(nn.Tanh, "forward", lambda *arguments: calls.append(1) or tanh(*arguments))
    project.train(PLAIN, "train:activation_checkpointing=true", "datasets:val=null")
    project.assert_same("run", "plain")
    assert len(calls) == 24
    edsr = "network_g={type: EDSR, num_in_ch: 3, num_out_ch: 3}"
    assert "no `checkpointing`" in project.train(edsr, "train:activation_checkpointing=true", status=1)


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_autocast_covers_training_passes_alone(project, monkeypatch, precision, dtype):
    project.train(PLAIN, "name=full")
    seen, tanh = set(), nn.Tanh.forward
    monkeypatch.setattr(nn.Tanh, "forward", lambda layer, x: seen.add((layer.training, x.dtype)) or tanh(layer, x))
    monkeypatch.setattr("unmurk.training.model.has_arithmetic_for", lambda *_: False)
    assert "only emulate" in project.train(PLAIN, "name=emulated", f"train:precision={precision}")
    assert seen == {(True, torch.float32), (False, torch.float32)}
    seen.clear()
    monkeypatch.setattr("unmurk.training.model.has_arithmetic_for", lambda *_: True)
    project.train(PLAIN, f"train:precision={precision}")
    assert seen == {(True, dtype), (False, torch.float32)}
    project.assert_same("run", "full", tolerance=0.01)


def test_compiling_keeps_the_result_and_the_names_of_the_weights(project, monkeypatch):
    graphs, compile_ = [], torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda call: compile_(call, backend=lambda graph, _: graphs.append(1) or graph)
    )
    project.train(PLAIN, "train:ema_decay=0", "name=eager")
    project.train(PLAIN, "train:ema_decay=0", "train:compile=true")
    project.assert_same("run", "eager")
    assert len(graphs) == 1  # and none for validation


@pytest.mark.parametrize("name", sorted(OPTIMIZERS.keys() - {"LBFGS", "SparseAdam"}))
def test_every_torch_optimiser_trains_and_resumes_exactly(project, name):
    options = (f"train:optim_g:type={name}", "datasets:val=null")
    project.train(*options, "name=whole", "train:total_iter=4")
    project.train(*options, "train:total_iter=2")
    project.train(*options, "train:total_iter=4", "--auto_resume")
    project.assert_same("run", "whole", 4)
    first, second = (project.state(iteration=at)["model"]["networks"]["net_g"]["body.0.weight"] for at in (2, 4))
    assert not first.equal(second)


@pytest.mark.parametrize(("dtype", "sent"), [(np.uint8, torch.uint8), (np.uint16, torch.uint16)])
def test_batches_reach_the_model_as_integers(project, write_pairs, monkeypatch, dtype, sent):
    seen, convert = set(), model_module.to_device
    monkeypatch.setattr(model_module, "to_device", lambda x, device: seen.add(x.dtype) or convert(x, device))
    pairs = write_pairs("pairs", dtype=dtype)
    project.train(f"datasets:train={{type: PairedDataset, {pairs}, gt_size: 8, num_worker_per_gpu: 1}}")
    assert seen == {sent} and load_weights(LATEST).details == {"iteration": 12, "crop_size": 8, "ema": True, "seed": 0}


def test_a_net_of_the_wrong_scale_is_explained(project):
    assert "Make `scale` and network_g agree" in project.train("network_g={type: MSRResNet, num_block: 1}", status=1)


@pytest.mark.parametrize(
    ("source", "key", "expected"),
    [(LATEST, "null", "net_g_ema"), ("both.pth", "null", "net_g_ema"), ("both.pth", "params", "net_g")],
)
def test_fine_tuning_starts_from_the_named_weights(project, source, key, expected):
    project.train()
    nets = project.state()["model"]["networks"]
    with_prefix = {f"module.{name}": tensor for name, tensor in nets["net_g"].items()}
    torch.save({"params": with_prefix, "params_ema": nets["net_g_ema"]}, "both.pth")
    project.train(f"path:pretrain_network_g={source}", f"path:param_key_g={key}", "train:optim_g:lr=0")
    for net in project.state()["model"]["networks"].values():
        assert net["body.0.weight"].equal(nets[expected]["body.0.weight"])


def test_a_fine_tune_resumes_without_its_first_weights(project):
    project.train()
    shutil.copy(LATEST, "first.safetensors")
    project.train("path:pretrain_network_g=first.safetensors", "train:total_iter=4")
    Path("first.safetensors").unlink()
    assert "iter 5/12" in project.train("path:pretrain_network_g=first.safetensors", "--auto_resume")


def test_weights_that_do_not_fit_are_refused_or_listed(project):
    project.train()
    wider = ("name=wider", "network_g:width=6", f"path:pretrain_network_g={LATEST}")
    assert "strict_load_g: false" in project.train(*wider, status=1)
    assert "keep their fresh values: body.0.bias" in project.train(*wider, "path:strict_load_g=false")
    torch.save({"params": {"other": torch.ones(1)}}, "other.pth")
    assert "No tensor" in project.train("path:pretrain_network_g=other.pth", "path:strict_load_g=false", status=1)


def test_the_weights_file_alone_restores(project):
    project.train()
    torch.testing.assert_close(
        dict(load_weights(LATEST).tensors), dict(project.state()["model"]["networks"]["net_g_ema"])
    )
    assert unmurk.load(LATEST)(np.zeros((5, 7, 3), np.uint8)).shape == (5, 7, 3)


def test_running_out_of_memory_says_what_to_lower(project, monkeypatch):
    monkeypatch.setattr(nn.Tanh, "forward", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    assert "lower batch_size_per_gpu" in project.train(status=1)
