"""Every back end of the selective scan against float64 forms of its equation that share no code with it."""

import logging
import os
import subprocess
import sys
from importlib.util import find_spec
from types import ModuleType

import pytest
import torch
from torch.nn import functional as F

from unmurk.ops import backends
from unmurk.ops import selective_scan as package
from unmurk.ops.backends import use_backend
from unmurk.ops.selective_scan import selective_scan

NAMES = ["y", "u", "coefficients", "step_weight", "step_bias", "A", "skip"]
TRITON_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")


def problem(batch, length, channels, rank=3, directions=4, step=-3.0):
    inputs = [
        torch.randn(batch, length, channels),
        torch.randn(batch, length, directions, rank + 32),
        torch.randn(directions, rank, channels) / rank**0.5,
        torch.randn(directions, channels) + step,
        -torch.empty(directions, 16, channels).uniform_(-2, 3).exp(),
        torch.randn(directions, channels),
    ]
    return inputs, torch.stack([torch.randperm(length) for _ in range(directions)])


def as_a_sum(exponents, drives):
    """hₜ = Σ over τ ≤ t of exp(the exponents after τ, up to t)·driveτ, with no recurrence."""
    elapsed = exponents.cumsum(1)
    return torch.stack(
        [
            ((elapsed[:, t, None] - elapsed[:, : t + 1]).exp() * drives[:, : t + 1]).sum(1)
            for t in range(drives.shape[1])
        ],
        1,
    )


def in_blocks_of_500(exponents, drives):
    """The same states for long sequences."""
    exponents, drives = exponents.unflatten(1, (-1, 500)), drives.unflatten(1, (-1, 500))
    local = [0]
    for exponent, drive in zip(exponents.unbind(2), drives.unbind(2), strict=True):
        local.append(exponent.exp() * local[-1] + drive)
    blocks = [torch.zeros_like(drives[:, 0])]
    for decays, states in zip(exponents.cumsum(2).exp().unbind(1), torch.stack(local[1:], 2).unbind(1), strict=True):
        blocks.append(decays * blocks[-1][:, -1:] + states)
    return torch.cat(blocks[1:], 1)


def equation(u, coefficients, step_weight, step_bias, A, skip, order, states=as_a_sum):
    y = torch.zeros_like(u)
    for k, tokens in enumerate(order):
        x, own = u[:, tokens], coefficients[:, tokens, k]
        step = torch.log1p(torch.exp(own[..., :-32] @ step_weight[k] + step_bias[k]))[:, :, None]
        h = states(step * A[k], step * own[..., -32:-16, None] * x[:, :, None])
        y = y.index_add(1, tokens, (own[..., -16:, None] * h).sum(2) + skip[k] * x)
    return y


def with_gradients(scan, inputs, order, grad, **options):
    inputs = [x.detach().requires_grad_() for x in inputs]
    y = scan(*inputs, order, **options)
    return [y, *torch.autograd.grad(y, inputs, grad.to(y))]


def assert_matches_equation(backend, inputs, order, device="cpu", tolerance=1e-4, **options):
    grad = torch.randn(inputs[0].shape)
    expected = with_gradients(equation, [x.double() for x in inputs], order, grad, **options)
    with use_backend(backend):
        found = with_gradients(selective_scan, [x.to(device) for x in inputs], order.to(device), grad)
    for name, ours, exact in zip(NAMES, found, expected, strict=True):
        # With one step, A's gradient is 0.
        assert (ours.cpu() - exact).abs().max() <= tolerance * exact.abs().max().clamp(min=1e-6), name
    return found


@pytest.mark.parametrize("backend", ["reference", "torch", "numba"])
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 63, 5, 3), (1, 64, 16, 12), (1, 65, 51, 2, 2), (3, 131, 2, 17, 1)])
def test_outputs_and_gradients(backend, shape, kernel):
    assert_matches_equation(backend, *problem(*shape))


@pytest.mark.parametrize("backend", ["torch", "numba"])
@pytest.mark.parametrize("step", [-12.0, 4.0, 30.0])
def test_tiny_and_huge_steps(backend, step, kernel):
    inputs, order = problem(1, 70, 6, directions=2, step=step)
    inputs[5].zero_()  # the skip would hide what tiny steps add
    assert_matches_equation(backend, inputs, order)


@pytest.mark.parametrize("backend", ["torch", "numba", pytest.param("triton", marks=pytest.mark.gpu)])
def test_250000_steps(backend, kernel):
    inputs, order = problem(1, 250_000, 1, directions=1, step=-7.0)  # the slowest states last for thousands of steps
    inputs[5].zero_()
    assert_matches_equation(backend, inputs, order, "cuda" if backend == "triton" else "cpu", states=in_blocks_of_500)


@needs_triton
@pytest.mark.parametrize("shape", [(2, 67, 3, 3, 2), (1, 5, 35, 1, 1), (1, 1, 1, 12, 1)])
def test_triton(shape, kernel):
    assert_matches_equation("triton", *problem(*shape), TRITON_DEVICE)


@pytest.mark.gpu
@pytest.mark.parametrize("backend", ["triton", "mamba_ssm", "torch"])
def test_many_channels_and_chunks_on_a_gpu(backend):
    if backend == "mamba_ssm":
        pytest.importorskip("mamba_ssm")
    assert_matches_equation(backend, *problem(2, 2500, 72, 12), "cuda", states=in_blocks_of_500)


@pytest.mark.parametrize("backend", ["reference", "torch", "numba", pytest.param("triton", marks=needs_triton)])
def test_the_state_stays_float32_under_autocast(backend, kernel):
    inputs, order = problem(1, 20, 4, directions=1)
    inputs[:2] = [x.bfloat16() for x in inputs[:2]]
    device = TRITON_DEVICE if backend == "triton" else "cpu"
    assert_matches_equation(backend, inputs, order, device, tolerance=1e-2)  # gradients are rounded to their inputs'
    with use_backend(backend), torch.autocast(device, torch.bfloat16):
        y = selective_scan(*(x.to(device) for x in inputs), order.to(device))
    torch.testing.assert_close(y.cpu(), equation(*(x.double() for x in inputs), order).float(), rtol=1e-4, atol=1e-4)


def test_float64_keeps_its_precision():
    inputs, order = problem(1, 70, 3)
    assert_matches_equation(None, [x.double() for x in inputs], order, tolerance=1e-10)


@pytest.mark.parametrize("backend", ["torch", "numba"])
def test_inference_gives_the_training_output(backend, kernel):
    inputs, order = problem(2, 200, 20)
    with use_backend(backend):
        training = selective_scan(*inputs, order)
        with torch.inference_mode():
            assert torch.equal(selective_scan(*inputs, order), training)


def test_cpu_results_do_not_depend_on_the_thread_count(kernel):
    inputs, order = problem(3, 150, 100)
    grad, threads, results = torch.randn(inputs[0].shape), torch.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            torch.set_num_threads(count)
            results.append(with_gradients(selective_scan, inputs, order, grad))
    finally:
        torch.set_num_threads(threads)
    assert all(torch.equal(a, b) for other in results[1:] for a, b in zip(results[0], other, strict=True))


@pytest.mark.parametrize("backend", ["torch", "numba"])
def test_no_state_is_kept_for_every_step(backend):
    inputs, order = problem(1, 640, 32)
    saved = []
    with use_backend(backend), torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x.numel()), id):
        selective_scan(*(x.requires_grad_() for x in inputs), order)
    assert sum(saved) - sum(x.numel() for x in (*inputs, order)) == 4 * (640 // 64) * 16 * 32


@pytest.mark.parametrize("poisoned", range(6))
def test_a_nan_is_not_hidden(poisoned, kernel):
    inputs, order = problem(1, 9, 3)
    inputs[poisoned].view(-1)[0] = torch.nan
    assert selective_scan(*inputs, order).isnan().any()


def test_bad_shapes_and_orders_never_reach_a_kernel():
    inputs, order = problem(1, 9, 3)
    with pytest.raises(ValueError, match="needs shapes"):
        selective_scan(*inputs, order[:, 1:])
    with pytest.raises(IndexError, match="outside the 9"):
        selective_scan(*inputs, order + 1)


def test_it_compiles_into_one_graph():
    inputs, order = problem(2, 70, 5)
    grad = torch.randn(inputs[0].shape)
    compiled = torch.compile(selective_scan, backend="aot_eager", fullgraph=True)
    expected = with_gradients(selective_scan, inputs, order, grad)
    torch.testing.assert_close(with_gradients(compiled, inputs, order, grad), expected, rtol=0, atol=0)


@pytest.mark.parametrize("backend", ["torch", "numba"])
@pytest.mark.parametrize("keep_states", [False, True])
def test_declared_shapes_are_the_real_ones(backend, keep_states):
    inputs, order = problem(2, 70, 5)
    checks = ("test_schema", "test_faketensor")
    torch.library.opcheck(package.fused_scan, (backend, keep_states, *inputs, order), test_utils=checks)


def test_the_log_names_the_back_end_once(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("basicsr"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("basicsr"), "propagate", False)
    package._announce.cache_clear()
    inputs, order = problem(1, 3, 2)
    with caplog.at_level(logging.INFO, "basicsr"), use_backend("torch"):
        selective_scan(*inputs, order)
        selective_scan(*inputs, order)
    assert caplog.messages == ["Selective scan on cpu: back end torch"]


BESIDE_WORKERS = """
import torch
from unmurk.ops.selective_scan import selective_scan
parameters = torch.ones(1, 1, 2), torch.ones(1, 2), -torch.ones(1, 16, 2), torch.ones(1, 2), torch.arange(3)[None]
scan = lambda u: selective_scan(u, torch.ones(1, 3, 1, 33), *parameters)
first = scan(torch.ones(1, 3, 2))
for epoch in range(2):  # workers start after the kernel's threads have
    for u in torch.utils.data.DataLoader(torch.ones(4, 3, 2), num_workers=1):
        assert torch.equal(scan(u), first)
"""


def test_a_second_start_compiles_nothing_and_runs_beside_loader_workers():
    inputs, order = problem(1, 3, 2)
    selective_scan(*inputs, order)
    environment = {**os.environ, "NUMBA_DEBUG_CACHE": "1", "OMP_NUM_THREADS": "2"}
    run = subprocess.run([sys.executable, "-c", BESIDE_WORKERS], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "data loaded" in run.stdout
    assert "data saved" not in run.stdout


def mock_selective_scan_fn(
    u, delta, A, B, C, D=None, z=None, delta_bias=None, delta_softplus=False, return_last_state=False
):
    """That function's signature, the checks in selective_scan.cpp, and its meaning for grouped B and C."""
    (batch, dim, length), groups = u.shape, B.shape[1]
    assert u.dtype == delta.dtype == B.dtype == C.dtype
    assert A.dtype == D.dtype == delta_bias.dtype == torch.float32
    assert (delta.shape, A.shape, D.shape, delta_bias.shape) == (u.shape, (dim, 16), (dim,), (dim,))
    assert B.shape == C.shape == (batch, groups, 16, length)
    assert delta_bias.stride(-1) == 1
    assert (z, return_last_state) == (None, False)
    delta = delta + delta_bias[:, None]
    delta = (F.softplus(delta) if delta_softplus else delta).mT[..., None]
    B, C = (x.repeat_interleave(dim // groups, 1).permute(0, 3, 1, 2) for x in (B, C))
    return (as_a_sum(delta * A, delta * B * u.mT[..., None]) * C).sum(-1).mT + D[:, None] * u


@pytest.fixture
def mamba_interface(monkeypatch):
    """A stand-in for mamba-ssm that counts as installed, and as running on the CPU."""
    interface = ModuleType("mamba_ssm.ops.selective_scan_interface")
    monkeypatch.setitem(sys.modules, interface.__name__, interface)
    monkeypatch.setattr(backends, "_INSTALLED", backends._INSTALLED | {"mamba_ssm"})
    monkeypatch.setitem(backends._DEVICE_OF, "mamba_ssm", "cpu")

    def forget():
        backends.faults.clear()
        sys.modules.pop(f"{package.__name__}.mamba", None)
        vars(package).pop("mamba", None)

    forget()
    yield interface
    forget()


def test_mamba_ssm_goes_first_and_is_called_as_its_source_says(mamba_interface):
    calls = []
    mamba_interface.selective_scan_fn = lambda *a, **k: calls.append(1) or mock_selective_scan_fn(*a, **k)
    assert_matches_equation(None, *problem(2, 21, 5))
    assert calls == [1, 1]  # its trial, and the work


def no_kernel(*arguments, **keywords):
    raise RuntimeError("selective_scan_cuda is not installed")


def wrong_gradient(u, *arguments, **keywords):
    return mock_selective_scan_fn(2 * u - u.detach(), *arguments, **keywords)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (None, "cannot import"),
        (no_kernel, "selective_scan_cuda is not installed"),
        (lambda u, *a, **k: u * torch.nan, "differ"),
        (lambda *a, **k: 1.05 * mock_selective_scan_fn(*a, **k), "differ"),
        (wrong_gradient, "differ"),
    ],
)
def test_a_back_end_that_fails_its_trial_is_passed_over_and_named_once(mamba_interface, monkeypatch, function, reason):
    warnings = []
    monkeypatch.setattr(logging.getLogger("basicsr"), "warning", warnings.append)
    if function:
        mamba_interface.selective_scan_fn = function
    inputs, order = problem(1, 5, 2)
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"):
        selective_scan(*inputs, order)
    assert torch.equal(state, torch.get_rng_state())
    assert_matches_equation(None, inputs, order)
    assert len(warnings) == 1
    assert "mamba_ssm" in warnings[0]
    assert reason in warnings[0]
