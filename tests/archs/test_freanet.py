import copy
import itertools
import math

import pytest
import torch

import unmurk
from unmurk.ops import allocator
from unmurk.ops.backends import use_backend
from unmurk.speedups import bands


def table_7(*enabled):
    return {"preset": "small"} | {switch: switch in enabled for switch in ("mpa", "rdb", "spatial", "frequency")}


PUBLISHED_MILLIONS = [
    ({"preset": "deblur"}, 12.74),
    ({"preset": "dehaze"}, 5.37),
    ({"preset": "lowlight"}, 2.45),
    (table_7("mpa"), 0.81),
    (table_7("rdb"), 1.40),
    (table_7("mpa", "rdb"), 1.59),
    (table_7("spatial"), 0.66),
    (table_7("frequency"), 0.66),
    (table_7("spatial", "frequency"), 0.81),
    (table_7("mpa", "spatial", "frequency"), 1.01),
    (table_7("rdb", "spatial", "frequency"), 1.59),
    (table_7("mpa", "rdb", "spatial", "frequency"), 1.78),
]


def size(net):
    return sum(parameter.numel() for parameter in net.parameters())


@pytest.fixture
def net():
    """A narrow net with every module, moved away from its initial values."""
    net = unmurk.create("FreANet", preset="lowlight", width=8, depths=[1, 1, 1], units=2)
    with torch.no_grad():
        for parameter in net.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return net


def gradients(net, image):
    return torch.autograd.grad(net(image).square().mean(), list(net.parameters()))


@pytest.mark.parametrize(("arguments", "millions"), PUBLISHED_MILLIONS)
def test_size_is_within_3_percent_of_the_papers_and_every_parameter_learns(arguments, millions):
    with torch.device("meta"):
        assert size(unmurk.create("FreANet", **arguments)) == pytest.approx(millions * 1e6, rel=0.03)
    narrow = unmurk.create("FreANet", **arguments, width=4, depths=[1, 1])
    assert all(gradient.isfinite().all() for gradient in gradients(narrow, torch.rand(1, 3, 8, 8)))


def test_the_small_net_has_two_names_and_builds_through_basicsr():
    from basicsr.archs import build_network

    small = size(unmurk.create("FreANet", preset="small"))
    assert size(unmurk.create("FreANet-S")) == size(build_network({"type": "FreANetS"})) == small


def test_any_size_from_one_pixel(net):
    for height, width in itertools.product((1, 2, 3, 5, 22), (1, 4, 7)):
        image = torch.rand(1, 3, height, width)
        with torch.no_grad():
            fast = net(image)
            with use_backend("reference"):
                torch.testing.assert_close(fast, net(image), atol=1e-4, rtol=1e-4)
        assert fast.shape == image.shape


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_gradients_match_the_plain_form_in_float64(net, backend):
    image = torch.rand(2, 3, 21, 26)
    with use_backend("reference"):
        expected = gradients(copy.deepcopy(net).double(), image.double())
    with use_backend(backend):
        found = gradients(net, image)
    for name, ours, exact in zip(dict(net.named_parameters()), found, expected, strict=True):
        assert (ours - exact).abs().max() <= 1e-4 * exact.abs().max(), name


def test_inference_in_bands_and_pooled_memory_changes_nothing(net, monkeypatch):
    image = torch.rand(2, 3, 44, 20)
    whole = net(image).detach()
    monkeypatch.setattr(bands, "BAND_ELEMENTS", 1000)
    monkeypatch.setattr(allocator, "LARGE", 1)
    with torch.inference_mode():
        torch.testing.assert_close(net(image), whole)


def test_the_papers_width_takes_every_kernel_and_matches_the_plain_form(kernels_run):
    net, image = unmurk.create("FreANet", depths=[1, 1]), torch.rand(1, 3, 45, 54)
    with torch.no_grad():
        for parameter in net.parameters():
            parameter += 0.03 * torch.randn_like(parameter)
        found = [net(image)]
    exact_net = copy.deepcopy(net).double()
    with use_backend("reference"):
        expected = [exact_net(image.double()), *gradients(exact_net, image.double())]
    for ours, exact in zip([*found, *gradients(net, image)], expected, strict=True):
        assert (ours - exact).abs().max() <= 1e-4 * exact.abs().max()
    names = "channel_norm pixelwise depthwise winograd deform_sample strip_convolutions expand tanh_gate"
    assert {(name, "numba") for name in names.split()} <= kernels_run


def test_checkpointing_changes_no_gradient(net):
    image = torch.rand(1, 3, 12, 12)
    expected = gradients(net, image)
    net.checkpointing = True
    assert all(map(torch.equal, gradients(net, image), expected))


def test_trains_after_inference_at_the_same_size(net):
    image = torch.rand(1, 3, 52, 4)
    with torch.inference_mode():
        net(image)
    assert all(gradient.isfinite().all() for gradient in gradients(net, image))


def test_autocast_stays_close_and_keeps_the_image_in_float32(net):
    image = torch.rand(1, 3, 16, 16)
    with torch.autocast("cpu"):
        output = net(image)
    output.sum().backward()
    assert output.dtype == torch.float32
    assert (output - net(image)).norm() < 0.03 * output.norm()


def test_compiles_into_one_graph():
    net, image = unmurk.create("FreANet-S", width=4, depths=[1]), torch.rand(1, 3, 8, 8)
    torch.testing.assert_close(torch.compile(net, fullgraph=True, backend="aot_eager")(image), net(image))


def test_views_show_the_first_blocks_modules_at_the_images_size(net):
    mpa = net.encoder[0][0].mpa
    torch.nn.init.zeros_(mpa.pointwise.weight)
    torch.nn.init.constant_(mpa.pointwise.bias, -0.7)
    views = net.views(torch.rand(1, 3, 9, 14))
    assert {name: view.shape for name, view in views.items()} == dict.fromkeys(
        ["spatial branch", "frequency branch", "attention"], (9, 14)
    )
    torch.testing.assert_close(views["attention"], torch.full((9, 14), math.tanh(0.7)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"preset": "dehase"}, "dehaze"), ({"width": 30}, "multiple of 4"), ({"depths": []}, "at least 1")],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(unmurk.UnmurkError, match=message):
        unmurk.create("FreANet", **arguments)


@pytest.mark.parametrize("preset", ["dehaze", "deblur", "lowlight", "small"])
def test_an_untrained_net_stays_near_its_input(preset):
    image = torch.rand(1, 3, 16, 16)
    with torch.no_grad():
        assert 0 < (unmurk.create("FreANet", preset=preset)(image) - image).abs().mean() < 0.02
