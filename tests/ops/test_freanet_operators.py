"""Every kernel of FreANet's operators against its reference in float64: outputs and all gradients."""

import copy

import pytest
import torch
from torch import nn

from unmurk import accelerate
from unmurk.archs.freanet.mdfe import FrequencyBranch, SpatialBranch
from unmurk.layers import ChannelNorm
from unmurk.ops import backends, trials
from unmurk.ops.backends import use_backend
from unmurk.ops.deform import deform_sample
from unmurk.ops.gate import tanh_gate


class WithSecondInput(nn.Module):
    def __init__(self, operator, second):
        super().__init__()
        self.operator = operator
        self.second = nn.Parameter(second)

    def forward(self, x):
        return self.operator(x, self.second)


def randomised(module):
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    return module


def deform(n, c, h, w):
    # Odd multiples of 1/64 are exact in bfloat16 and off the grid, where the gradient jumps.
    fields = (2 * torch.randint(-64, 64, (n, 108, h, w)) + 1) / 64
    fields[:, :72:5] += torch.randint(-max(h, w), max(h, w), (n, 15, h, w))  # far, and often outside
    fields[:, 3], fields[:, 40], fields[:, 75] = 1e10, -1e10, 200
    return WithSecondInput(deform_sample, fields)


OPERATORS = {
    "norm": lambda n, c, h, w: accelerate(randomised(ChannelNorm(c))),
    "gate": lambda *shape: WithSecondInput(tanh_gate, 3 * torch.randn(shape)),
    "deform": deform,
    "strips": lambda n, c, h, w: accelerate(SpatialBranch(c)),
    "frequency": lambda n, c, h, w: randomised(FrequencyBranch(c)),
}
SHAPES = [(2, 20, 70, 37), (1, 72, 5, 3), (3, 8, 1, 13), (1, 4, 23, 1), (1, 12, 1, 1)]
TRITON_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def output_and_gradients(module, x, grad, backend):
    x = x.detach().requires_grad_()
    with use_backend(backend):
        output = module(x)
        return [output, *torch.autograd.grad(output, [x, *module.parameters()], grad.to(output))]


def assert_matches_reference(name, shape, backend, device="cpu", dtype=torch.float32, tolerance=1e-4):
    module, x, grad = OPERATORS[name](*shape), (torch.randn(shape) + 0.5).to(dtype), torch.randn(shape).to(dtype)
    expected = output_and_gradients(copy.deepcopy(module).double(), x.double(), grad, "reference")
    found = output_and_gradients(module.to(device), x.to(device), grad, backend)
    assert found[0].dtype == dtype
    for ours, exact in zip(found, expected, strict=True):
        assert (ours.cpu() - exact).abs().max() <= tolerance * exact.abs().max()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", OPERATORS)
def test_numba(name, shape, kernel):
    assert_matches_reference(name, shape, "numba")


@pytest.mark.parametrize("name", OPERATORS)
def test_numba_in_bfloat16(name, kernel):
    assert_matches_reference(name, (2, 20, 9, 11), "numba", dtype=torch.bfloat16, tolerance=2e-2)


@pytest.mark.parametrize("shape", [(2, 12, 3, 5), (1, 36, 2, 1), (1, 4, 35, 2)], ids=str)
@pytest.mark.parametrize("name", OPERATORS)
def test_triton(name, shape, kernel):
    pytest.importorskip("triton")
    assert_matches_reference(name, shape, "triton", TRITON_DEVICE)


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float16, 3e-3), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", OPERATORS)
def test_triton_on_a_gpu(name, shape, dtype, tolerance, kernel):
    assert_matches_reference(name, shape, "triton", "cuda", dtype, tolerance)


@pytest.mark.parametrize("name", trials.PROBLEMS)
def test_triton_passes_its_trial(name):
    pytest.importorskip("triton")
    assert trials.fault_of(name, "triton", torch.device(TRITON_DEVICE)) is None


def test_without_a_compiler_the_next_back_end_runs(monkeypatch):
    def fail(*_):
        raise RuntimeError("Failed to find C compiler")

    pytest.importorskip("triton")
    monkeypatch.setattr(backends, "faults", {})
    monkeypatch.setattr(backends, "_DEVICE_OF", {"triton": "cpu", "numba": "none", "mamba_ssm": "none"})
    monkeypatch.setattr("unmurk.ops.gate._fused", fail)
    x = torch.randn(1, 2, 3, 4)
    assert torch.equal(tanh_gate(x, x), x * x.tanh())
    assert backends.faults == {("gate", "triton", "cpu"): "Failed to find C compiler"}


@pytest.mark.parametrize("height", [1, 2, 9, 10, 11, 20, 21, 22, 64])
def test_frequency_branch_without_fft_is_exact_at_every_size(height):
    assert_matches_reference("frequency", (1, 3, height, 65 - height), "torch")


@pytest.mark.parametrize("name", OPERATORS)
def test_numba_results_do_not_depend_on_the_thread_count(name, kernel):
    shape = (2, 16, 70, 37)
    module, x, grad = OPERATORS[name](*shape), torch.randn(shape), torch.randn(shape)
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            results.append(output_and_gradients(module, x, grad, "numba")[:2])
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert all(map(torch.equal, *results))


@pytest.mark.parametrize(("backend", "device"), [("numba", "cpu"), ("triton", TRITON_DEVICE)])
def test_offsets_learn_from_their_start_at_zero(backend, device, kernel):
    """On the grid, the slope is the one towards the next pixel."""
    pytest.importorskip(backend)
    ramp = torch.arange(6.0, device=device).square().expand(1, 4, 5, 6)
    fields = torch.zeros(1, 108, 5, 6, device=device, requires_grad=True)
    with use_backend(backend):
        deform_sample(ramp, fields)[0, 0, 2, 2].backward()
    torch.testing.assert_close(fields.grad[0, :3, 2, 2].cpu(), torch.tensor([4 - 1, 9 - 4, 16 - 9]) / 9)


@pytest.mark.parametrize("backend", ["reference", "numba"])
def test_deform_samples_a_band_of_rows(backend):
    values, fields = torch.randn(2, 8, 9, 7), torch.randn(2, 108, 9, 7)
    with use_backend(backend):
        band, whole = deform_sample(values, fields[:, :, 3:7], first_row=3), deform_sample(values, fields)
    torch.testing.assert_close(band, whole[:, :, 3:7])


def test_a_nan_offset_spoils_its_own_pixel_alone(kernel):
    fields = torch.zeros(1, 108, 4, 4)
    fields[0, 0, 1, 2] = torch.nan
    assert deform_sample(torch.ones(1, 4, 4, 4), fields).isnan().nonzero().tolist() == [[0, 0, 1, 2]]


def test_operators_refuse_shapes_that_would_read_out_of_bounds():
    with pytest.raises(ValueError, match="do not fit"):
        deform_sample(torch.ones(1, 4, 4, 4), torch.ones(1, 108, 4, 5))
    for module in (ChannelNorm(8), SpatialBranch(8), FrequencyBranch(8)):
        with pytest.raises(ValueError, match="8 channels"):
            accelerate(module)(torch.ones(1, 12, 4, 4))


def test_operators_are_registered_for_the_compiler():
    x, weight = torch.randn(1, 3, 4, 8, requires_grad=True), torch.randn(8, requires_grad=True)
    report = torch.library.opcheck(torch.ops.unmurk.channel_norm.default, ("numba", x, weight, weight, 1e-5))
    assert set(report.values()) == {"SUCCESS"}
