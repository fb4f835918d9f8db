"""Each module of FA-Mamba against its equations, written here in float64 from its parameters alone."""

import itertools

import numpy as np
import pytest
import pywt
import torch
from torch.nn import functional as F

from unmurk.archs.famamba import FAMamba
from unmurk.archs.famamba.afsm import AFSM, Scan2D
from unmurk.archs.famamba.dfeb import DFEB, CNNBranch, MambaBranch
from unmurk.archs.famamba.hfem import HFEM
from unmurk.archs.famamba.pgb import PGB, PriorConcatenation
from unmurk.archs.famamba.swin import SwinLayer
from unmurk.archs.famamba.vss import CAB, VSSLayer
from unmurk.pooling import local_statistics


@pytest.fixture(autouse=True, params=[False, True], ids=["inference", "training"])
def grad_mode(request):
    with torch.set_grad_enabled(request.param):
        yield


class Weights:
    """A module's parameters, moved off their initial values, as float64 and by path."""

    def __init__(self, module=None, tensors=None, prefix=""):
        if module is not None:
            for parameter in module.parameters():
                parameter.data += 0.1 * torch.randn_like(parameter)
            tensors = {name: tensor.double() for name, tensor in module.state_dict().items()}
        self.tensors, self.prefix = tensors, prefix

    def __getitem__(self, name):
        return self.tensors.get(self.prefix + name)

    def __truediv__(self, name):
        return Weights(tensors=self.tensors, prefix=f"{self.prefix}{name}.")


def assert_near(found, expected):
    assert found.shape == expected.shape
    assert (found - expected).abs().max() <= 1e-4 * expected.abs().max()


def conv(w, x, stride=1):
    kernel = w["weight"]
    return F.conv2d(x, kernel, w["bias"], stride, kernel.shape[2] // 2, groups=x.shape[1] // kernel.shape[1])


def norm(w, x):
    x = (x - x.mean(1, keepdim=True)) / (x.var(1, keepdim=True, correction=0) + 1e-5).sqrt()
    return x * w["weight"][:, None, None] + w["bias"][:, None, None]


def to_bands(x, wavelet="haar"):
    low, high = pywt.dwt2(x.numpy(), wavelet, "periodization")
    return torch.from_numpy(np.concatenate([low, *high], 1))


def from_bands(bands, wavelet="haar"):
    low, *high = np.split(bands.numpy(), 4, 1)
    return torch.from_numpy(pywt.idwt2((low, high), wavelet, "periodization"))


def paths(height, width):
    """By rows, by columns, by ascending i + j and by ascending i − j."""
    cells = list(itertools.product(range(height), range(width)))
    keys = [lambda i, j: (i, j), lambda i, j: (j, i), lambda i, j: (i + j, i), lambda i, j: (i - j, i)]
    return [sorted(cells, key=lambda cell, key=key: key(*cell)) for key in keys]


def band_paths(height, width):
    rows, columns, rising, falling = paths(height, width)
    return [
        [(band, *cell) for band in range(4) for cell in (diagonals if band == 3 else along_axis)]
        for along_axis, diagonals in ((rows, rising), (columns, falling))
    ]


def walk(w, x, first, second):
    """Eq. 2 over (N, bands, D, h, w), along two paths of (band, i, j) and back."""
    y = torch.zeros_like(x)
    for k, path in enumerate([first, second, first[::-1], second[::-1]]):
        state = 0
        for band, i, j in path:
            u = x[:, band, :, i, j]
            token = u @ w["coefficient_weight"].chunk(4)[k].T
            step = F.softplus(token[:, :-32] @ w["step_weight"][k] + w["step_bias"][k])[:, None]
            state = (-step * w["log_rate"][k].exp()).exp() * state + step * token[:, -32:-16, None] * u[:, None]
            y[:, band, :, i, j] += (token[:, -16:, None] * state).sum(1) + w["skip"][k] * u
    return y


def afsm(w, u, wavelet="haar"):
    bands = to_bands(u, wavelet).unflatten(1, (4, -1))
    return from_bands(walk(w, bands, *band_paths(*bands.shape[3:])).flatten(1, 2), wavelet)


def cab(w, x):
    x = conv(w / "body.2", F.gelu(conv(w / "body.0", x)))
    return x * conv(w / "gate.2", conv(w / "gate.0", x.mean((2, 3), keepdim=True)).relu()).sigmoid()


def vss(w, x):
    ssm, normed = w / "ssm", norm(w / "ssm_norm", x)
    y = afsm(ssm / "scan", F.silu(conv(ssm / "depthwise", conv(ssm / "to_u", normed))))
    gated = norm(ssm / "norm", y) * F.silu(conv(ssm / "to_z", normed))
    x = w["ssm_skip"][:, None, None] * x + conv(ssm / "project", gated)
    return w["cab_skip"][:, None, None] * x + cab(w / "cab", norm(w / "cab_norm", x))


def cnn(w, x):
    return conv(w / "body.2", conv(w / "body.0", x).relu())


def dfeb(w, x, depth):
    y = x
    for index in range(depth):
        y = vss(w / f"global_branch.layers.{index}", y)
    return cnn(w / "local_branch", x) + x + conv(w / "global_branch.tail", y)


def hfem(w, high):
    def stage(name, x, stride=1):
        return conv(w / f"{name}.2", conv(w / f"{name}.0", x, stride).relu()).relu()

    top = stage("encoders.0", high)
    middle = stage("encoders.1", top, 2)
    x = stage("encoders.2", middle, 2)
    for level, skip in enumerate([middle, top]):
        up = F.conv_transpose2d(x, w[f"ups.{level}.weight"], w[f"ups.{level}.bias"], 2)
        x = stage(f"decoders.{level}", torch.cat([up, skip], 1))
    return high + conv(w / "tail", x)


def pgb(w, x, prior):
    low, high = to_bands(x).tensor_split([x.shape[1]], 1)
    q, k, v = (
        conv(w / f"{name}.1", conv(w / f"{name}.0", source)).flatten(2)
        for name, source in (("to_query", high), ("to_key", prior), ("to_value", high))
    )
    attention = (w["temperature"] * F.cosine_similarity(q[:, :, None], k[:, None], 3)).softmax(2)
    return from_bands(torch.cat([low, high + (attention @ v).view_as(high)], 1))


def test_the_diagonals_of_a_3x3_band():
    order = AFSM(1, 1).order(torch.empty(1, 1, 6, 6))
    assert (order[:2, 27:] // 4).tolist() == [[0, 1, 3, 2, 4, 6, 5, 7, 8], [2, 1, 5, 0, 4, 8, 3, 7, 6]]


@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 6), (5, 1), (2, 7), (7, 3)])
def test_scan_orders_on_bands_that_are_not_square(height, width):
    first, second = ([(i * width + j) * 4 + band for band, i, j in path] for path in band_paths(height, width))
    assert AFSM(1, 1).order(torch.empty(1, 1, 2 * height, 2 * width)).tolist() == [
        first,
        second,
        first[::-1],
        second[::-1],
    ]


@pytest.mark.parametrize("wavelet", ["haar", "db2"])
def test_afsm(wavelet):
    module, u = AFSM(5, 2, wavelet), torch.randn(2, 5, 6, 10)
    w = Weights(module)
    assert_near(module(u, module.order(u)), afsm(w, u.double(), wavelet))


def test_the_2d_scan():
    module, u = Scan2D(5, 2), torch.randn(2, 5, 3, 7)
    w = Weights(module)
    rows, columns = ([(0, *cell) for cell in path] for path in paths(3, 7)[:2])
    assert_near(module(u, module.order(u)), walk(w, u.double()[:, None], rows, columns)[:, 0])


def test_the_scans_initial_values():
    scan = AFSM(360, 12)
    torch.testing.assert_close(scan.log_rate.exp(), torch.arange(1.0, 17)[:, None].expand(4, 16, 360))
    assert (scan.skip == 1).all()
    assert scan.step_weight.abs().max().item() == pytest.approx(12**-0.5, rel=0.01)
    quartiles = F.softplus(scan.step_bias).log10().quantile(torch.linspace(0, 1, 5))
    torch.testing.assert_close(quartiles, torch.linspace(-3, -1, 5), rtol=0, atol=0.1)


def test_vss_layer():
    module, x = VSSLayer(6, AFSM(12, 1)), torch.randn(2, 6, 4, 6)
    w = Weights(module)
    assert_near(module(x, AFSM(1, 1).order(x)), vss(w, x.double()))


def test_cab_takes_local_statistics_when_asked():
    module, x = CAB(6), torch.randn(1, 6, 4, 32)
    Weights(module)
    changed = torch.cat([x[..., :24], 9 * x[..., 24:] + 9], 3)
    assert not torch.allclose(module(x)[..., :8], module(changed)[..., :8], atol=1e-4)
    with local_statistics(1, 0.25):
        torch.testing.assert_close(module(x)[..., :8], module(changed)[..., :8])


def test_dfeb():
    module, x = DFEB(6, MambaBranch(6, 2, "haar")), torch.randn(2, 6, 4, 6)
    w = Weights(module)
    assert_near(module(x), dfeb(w, x.double(), 2))


def test_the_baselines_two_cnn_branches():
    module, x = DFEB(6, CNNBranch(6)), torch.randn(2, 6, 4, 6)
    w, exact = Weights(module), x.double()
    assert_near(module(x), cnn(w / "local_branch", exact) + exact + cnn(w / "global_branch", exact))


def test_hfem():
    module, high = HFEM(4), torch.randn(2, 9, 8, 12)
    w = Weights(module)
    assert_near(module(high), hfem(w, high.double()))


def test_pgb():
    module, x, prior = PGB(5), torch.randn(2, 5, 6, 10), torch.randn(2, 9, 6, 10)
    module.temperature.data *= 5
    w = Weights(module)
    assert_near(module(x, prior), pgb(w, x.double(), F.pixel_unshuffle(prior.double(), 2)))


def test_the_undecimated_pgb_attends_at_full_size_and_has_no_grid():
    module, x, prior = PGB(5, undecimated=True, temperature=7), torch.zeros(1, 5, 12, 12), torch.zeros(1, 9, 12, 12)
    x[..., 4:7, 4:7], prior[..., 4:7, 4:7] = torch.randn(5, 3, 3), torch.randn(9, 3, 3)
    assert module.temperature == 7 and module.to_key(prior).shape == (1, 15, 12, 12)
    moved = module(x.roll((1, 1), (2, 3)), prior.roll((1, 1), (2, 3)))
    torch.testing.assert_close(moved, module(x, prior).roll((1, 1), (2, 3)))
    module.to_value[0].weight.data.zero_()
    torch.testing.assert_close(module(x, prior), x)


def test_interleaved_bands_take_turns_along_the_same_paths():
    x = torch.empty(1, 1, 6, 10)
    turns, ends = (AFSM(1, 1, interleaved=choice).order(x)[:2] for choice in (True, False))
    assert torch.equal(turns.view(2, 15, 4), ends.view(2, 4, 15).mT)


def test_the_concatenation_that_replaces_pgb():
    module, x, prior = PriorConcatenation(5), torch.randn(2, 5, 6, 10), torch.randn(2, 9, 6, 10)
    w, bands = Weights(module), to_bands(x.double())
    high = conv(w / "reduce", torch.cat([bands[:, 5:], F.pixel_unshuffle(prior.double(), 2)], 1))
    assert_near(module(x, prior), from_bands(torch.cat([bands[:, :5], high], 1)))


@pytest.mark.parametrize("shift", [0, 4])
def test_swin_layer(shift):
    module, x = SwinLayer(12, shifted=shift > 0), torch.randn(2, 12, 10, 17)
    w, exact = Weights(module), x.double()
    q, k, v = conv(w / "to_qkv", norm(w / "attention_norm", exact)).view(2, 3, 6, 2, -1).unbind(1)
    i, j = torch.arange(170) // 17, torch.arange(170) % 17
    window = (i + shift) // 8 * 100 + (j + shift) // 8
    offset = ((i[:, None] - i + 7) * 15 + j[:, None] - j + 7).clamp(0, 224)
    logits = (q.mT @ k / 2**0.5 + w["position_bias"][:, offset]).masked_fill(window[:, None] != window, -torch.inf)
    exact = exact + conv(w / "project", (v @ logits.softmax(3).mT).view_as(exact))
    assert_near(module(x), exact + conv(w / "mlp.3", F.gelu(conv(w / "mlp.1", norm(w / "mlp.0", exact)))))


@pytest.mark.parametrize("with_hfem", [True, False])
def test_the_whole_net(with_hfem):
    net, image = FAMamba(width=6, depths=[1, 2], hfem_width=4, hfem=with_hfem), torch.rand(2, 3, 7, 13)
    w = Weights(net)
    bands = to_bands(F.pad(image.double(), (0, 3, 0, 1), "reflect"))
    prior = F.pixel_unshuffle(hfem(w / "hfem", bands[:, 3:]) if with_hfem else bands[:, 3:], 2)
    shallow = conv(w / "stem", bands)
    first = pgb(w / "blocks.0.guide", dfeb(w / "blocks.0.dfeb", norm(w / "stem_norm", shallow), 1), prior)
    second = pgb(w / "blocks.1.guide", dfeb(w / "blocks.1.dfeb", first, 2), prior)
    restored = from_bands(bands + conv(w / "tail", shallow + norm(w / "norm", first + second)))
    assert_near(net(image), restored[:, :, :7, :13])
