"""The convolutions that have a kernel on the CPU alone, against torch's in float64."""

import numba
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from unmurk.ops import cpu, winograd
from unmurk.ops.channel_products import correlate_channels, mix_channels
from unmurk.ops.depthwise import depthwise


@pytest.fixture(autouse=True)
def inference():
    with torch.no_grad():
        yield


@pytest.fixture
def always_winograd(monkeypatch, kernels_run):
    monkeypatch.setattr(winograd, "_pays", lambda x, weight: True)
    yield
    assert ("winograd", "numba") in kernels_run


def assert_near(found, expected):
    assert found.shape == expected.shape
    assert (found - expected).abs().max() <= 1e-5 * expected.abs().max()


@pytest.mark.parametrize(
    ("shape", "outputs"), [((1, 1, 1, 1), 1), ((3, 20, 7, 13), 70), ((1, 180, 33, 30), 60), ((2, 5, 2, 101), 129)]
)
def test_winograd(always_winograd, shape, outputs):
    x, weight, bias = torch.randn(shape) + 1, torch.randn(outputs, shape[1], 3, 3), torch.randn(outputs)
    assert_near(winograd.convolve3x3(x, weight, bias), F.conv2d(x.double(), weight.double(), bias.double(), padding=1))


def test_winograd_does_not_depend_on_the_thread_count(always_winograd):
    arguments = torch.randn(1, 20, 30, 41), torch.randn(24, 20, 3, 3), torch.randn(24)
    threads, outputs = torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            outputs.append(winograd.convolve3x3(*arguments))
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(*outputs)


def test_winograd_gradients(always_winograd):
    x, weight, bias = torch.randn(2, 20, 9, 14, requires_grad=True), torch.randn(35, 20, 3, 3), torch.randn(35)
    leaves, grad = [x, weight.requires_grad_(), bias.requires_grad_()], torch.randn(2, 35, 9, 14)
    with torch.enable_grad():
        found = torch.autograd.grad(winograd.convolve3x3(x, weight, bias), leaves, grad)
        exact = F.conv2d(x.double(), weight.double(), bias.double(), padding=1)
        for pair in zip(found, torch.autograd.grad(exact, leaves, grad.double()), strict=True):
            assert_near(*pair)


@pytest.mark.parametrize("silu", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (3, 20, 7, 37), (2, 16, 1, 5)])
def test_depthwise(shape, silu, kernels_run):
    x, convolution = 5 * torch.randn(shape), nn.Conv2d(shape[1], shape[1], 3, padding=1, groups=shape[1])
    found, exact = depthwise(x, convolution, silu), convolution.double()(x.double())
    assert_near(found, F.silu(exact) if silu else exact)
    assert ("depthwise", "numba") in kernels_run


@pytest.mark.parametrize("training", [False, True])
def test_channel_products(training):
    a, b, matrices = torch.randn(2, 9, 5, 7), torch.randn(2, 9, 5, 7), torch.randn(2, 9, 9)
    with torch.set_grad_enabled(training):
        assert_near(correlate_channels(a, b), torch.einsum("nihw,njhw->nij", a.double(), b.double()))
        assert_near(mix_channels(matrices, a), torch.einsum("nij,njhw->nihw", matrices.double(), a.double()))


def test_compiling_is_announced_once_and_a_cached_kernel_is_not(monkeypatch, capsys):
    def doubled(values):
        for index in numba.prange(len(values)):
            values[index] *= 2

    monkeypatch.setattr(cpu._Notice, "given", False)
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])  # never from the disk
    launch = cpu.kernel(doubled)
    for dtype in (torch.float32, torch.float64):
        launch(torch.ones(3, dtype=dtype))
    assert capsys.readouterr().err.count("compiling") == 1
    cpu._Notice.given = False
    launch(torch.ones(3))
    assert not capsys.readouterr().err
