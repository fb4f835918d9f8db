from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from unmurk.config.loading import load_options
from unmurk.training.session import basicsr_options, make_model


def build(*overrides):
    return make_model(basicsr_options(load_options("options.yml", overrides), Path("unused"), is_train=True))


def step(model, iteration, poison=None):
    images = torch.rand(2, 2, 3, 8, 8, generator=torch.Generator().manual_seed(iteration))
    batch = dict(zip(("lq", "gt"), images, strict=True))
    if poison:
        batch[poison][0, 0, 0, 0] = torch.nan
    torch.manual_seed(iteration)
    model.update_learning_rate(iteration)
    model.feed_data(batch)
    model.optimize_parameters(iteration)


@pytest.mark.parametrize("model_type", ["RestorationModel", "SRModel"])
@pytest.mark.parametrize("optimizer", ["{type: AdamW}", "{type: SGD, momentum: 0.9}", "{type: RMSprop}"])
@pytest.mark.parametrize("poison", ["lq", "gt"])
def test_a_nan_batch_leaves_no_trace_in_weights_statistics_or_moments(project, model_type, optimizer, poison):
    options = (f"model_type={model_type}", f"train:optim_g={optimizer}", "train:pixel_opt:type=L1Loss")
    poisoned, spared = build(*options), build(*options)
    for iteration in range(1, 5):
        step(poisoned, iteration, poison if iteration % 2 else None)
    for iteration in (2, 4):
        step(spared, iteration)
    torch.testing.assert_close(poisoned.net_g.state_dict(), spared.net_g.state_dict(), rtol=0, atol=0)
    assert all(tensor.isfinite().all() for tensor in poisoned.net_g_ema.state_dict().values())


def test_a_rare_nan_batch_is_reported_and_training_goes_on(project):
    log = project.train("datasets:train:images=36", "datasets:train:nan_in_lq=[7]", "logger:print_freq=12")
    assert log.count("Skipped 1 step(s)") == 1 and "in the training images" in log
    assert "nan" not in log.split("iter 12/12")[1]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (["datasets:train:images=1", "datasets:train:nan_in_gt=[0]"], "the training images"),
        (["train:pixel_opt:broken=value"], "the loss 'pixel_opt'"),
        (["train:pixel_opt:broken=value", "model_type=SRModel"], "the loss TrainerTestLoss"),
        (["train:pixel_opt:broken=gradient"], "the gradient"),
        (["train:pixel_opt:broken=gradient", "train:precision=fp16", "train:total_iter=40"], "the gradient"),
        (["train:pixel_opt:broken=value", "train:total_iter=2"], "the loss 'pixel_opt'"),
        # Never ten in a row.
        (
            ["datasets:train={nan_in_lq: [0, 1, 2], batch_size_per_gpu: 1}", "train:total_iter=50"],
            "the training images",
        ),
    ],
)
def test_repeated_non_finite_steps_stop_the_run_with_the_cause(project, fault, cause):
    log = project.train(*fault, "datasets:val=null", status=1)
    assert f"non-finite, with NaN or infinity in {cause}" in log.splitlines()[-1]


def test_fp16_lowers_its_scale_without_being_blamed(project, monkeypatch):
    monkeypatch.setattr("unmurk.training.model.has_arithmetic_for", lambda *_: True)
    log = project.train("train:precision=fp16", "train:pixel_opt:loss_weight=3e4", "train:total_iter=30")
    state = project.state(iteration=30)["model"]
    assert "Skipped" not in log and state["scaler"]["scale"] < 2**6
    assert 0 < state["optimizers"][0]["state"][0]["step"] < 20


def test_clipping_bounds_the_step(project):
    model = build("train:optim_g={type: SGD, lr: 1}", "train:warmup_iter=0", "train:grad_clip=0.001")
    before = torch.nn.utils.parameters_to_vector(model.net_g.parameters()).detach()
    step(model, 1)
    moved = torch.nn.utils.parameters_to_vector(model.net_g.parameters()) - before
    assert moved.norm().item() == pytest.approx(0.001, rel=1e-3)


class HostReads(TorchDispatchMode):
    """Counts what would make a GPU wait: reading a tensor's value in Python, or sizing a result by it."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.count += any(
            name in str(operator) for name in ("_local_scalar_dense", "nonzero", "masked_select", "equal")
        )
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize("variant", ["train:accumulate=2", "train:precision=fp16", "model_type=SRModel"])
def test_a_step_reads_nothing_back(project, variant):
    model = build(variant, "train:grad_clip=1")
    with HostReads() as reads:
        step(model, 1)
        step(model, 2, poison="lq")
        assert reads.count == 0
        model.guard.check()
        assert reads.count > 0


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "bf16", "fp16"])
def test_a_step_on_a_gpu_does_not_synchronise(project, precision):
    model = build(f"train:precision={precision}", "train:grad_clip=1")
    step(model, 1)
    torch.cuda.set_sync_debug_mode("error")
    try:
        model.optimize_parameters(2)
    finally:
        torch.cuda.set_sync_debug_mode("default")
