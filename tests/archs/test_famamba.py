"""FA-Mamba as a whole: its variants, their counts, and its fast form against its plain one."""

import copy

import pytest
import torch

import unmurk
from unmurk.errors import UnmurkError
from unmurk.ops.backends import use_backend

NO_PRIOR = {"hfem": False, "pgb": False}
VARIANTS = {
    "baseline": {"global_branch": "cnn", **NO_PRIOR},
    "setting1": {"scan": "spatial", **NO_PRIOR},
    "setting2": {"scan": "spatial", "pgb": False},
    "setting3": {"scan": "spatial", "hfem": False},
    "setting4": {"scan": "spatial"},
    "transformer": {"global_branch": "transformer", **NO_PRIOR},
    "full": {},
    "db2": {"wavelet": "db2"},
}


def tiny(**arguments):
    """A net whose weights are not the initial ones, and whose output owes more to them than to the input."""
    net = unmurk.create("FA-Mamba", **{"width": 18, "depths": [2, 1], "hfem_width": 4, **arguments})
    for parameter in net.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return net


def output_and_gradients(net, image, grad):
    image = image.detach().requires_grad_()
    output = net(image)
    return [output, *torch.autograd.grad(output, [image, *net.parameters()], grad.to(output))]


def error(found, expected):
    return ((found.cpu() - expected).abs().max() / expected.abs().max().clamp(min=1e-30)).item()


@pytest.mark.parametrize(
    ("arguments", "millions"), [({}, 16.548), (VARIANTS["setting1"], 13.608), ({"preset": "small"}, 0.786)]
)
def test_parameter_counts(arguments, millions):
    with torch.device("meta"):
        net = unmurk.create("FAMamba", **arguments)
    assert round(sum(parameter.numel() for parameter in net.parameters()) / 1e6, 3) == millions


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("variant", VARIANTS)
def test_outputs_and_gradients_match_the_plain_form_in_float64(variant, device, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    net, image, grad = tiny(**VARIANTS[variant]), torch.rand(3, 3, 13, 21), torch.randn(3, 3, 13, 21)
    with use_backend("reference"):
        expected = output_and_gradients(copy.deepcopy(net).double(), image.double(), grad)
    found = output_and_gradients(net.to(device), image.to(device), grad)  # raises if a parameter goes unused
    names = ["output", "image", *dict(net.named_parameters())]
    errors = dict(zip(names, map(error, found, expected), strict=True))
    assert {name: size for name, size in errors.items() if not size < 1e-4} == {}


def test_inference_at_a_width_that_takes_every_kernel(kernels_run):
    net, image = tiny(width=60, depths=[2]), torch.rand(2, 3, 37, 45)
    with torch.inference_mode():
        found = net(image)
        with use_backend("reference"):
            assert error(found, net.double()(image.double())) < 1e-4
    names = "channel_norm depthwise winograd haar selective_scan"
    assert {(name, "numba") for name in names.split()} <= kernels_run


@pytest.mark.parametrize("variant", ["full", "transformer", "db2"])
@pytest.mark.parametrize("size", [(1, 1), (2, 9), (8, 8), (35, 3)])
def test_any_size_and_no_mixing_of_samples(variant, size):
    net, images = tiny(**VARIANTS[variant]), torch.rand(2, 3, *size)
    with torch.no_grad():
        outputs = net(images)
        assert outputs.shape == images.shape
        assert error(outputs[1:], net(images[1:])) < 1e-4


def test_a_flat_image_has_finite_gradients():
    """Without HFEM its prior is zero, and so is the length of every key."""
    image = torch.zeros(1, 3, 8, 8)
    assert all(x.isfinite().all() for x in output_and_gradients(tiny(hfem=False), image, torch.ones_like(image)))


@pytest.mark.parametrize("variant", ["full", "transformer"])
def test_checkpointing_changes_nothing_and_keeps_less(variant):
    net, image, grad = tiny(**VARIANTS[variant]), torch.rand(1, 3, 32, 32), torch.randn(1, 3, 32, 32)
    results, kept = [], []
    for net.checkpointing in (False, True):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x, sizes=sizes: sizes.append(x.numel()) or x, lambda x: x):
            net(image)
        kept.append(sum(sizes))
        results.append(output_and_gradients(net, image, grad))
    torch.testing.assert_close(*results, rtol=0, atol=0)
    assert kept[1] < kept[0] / 3


@pytest.mark.parametrize("variant", ["full", "transformer", "db2"])
def test_autocast(variant):
    net, image = tiny(**VARIANTS[variant]), torch.rand(1, 3, 16, 24)
    expected = net(image)
    with torch.autocast("cpu", torch.bfloat16):
        with torch.no_grad():
            assert error(net(image), expected) < 0.05
        output = net(image)
    assert output.dtype == torch.float32  # or the image itself would be rounded to 8 bits
    assert error(output, expected) < 0.05
    assert all(grad.isfinite().all() for grad in torch.autograd.grad(output.sum(), list(net.parameters())))


def test_it_compiles_into_one_graph():
    net, image, grad = tiny(depths=[1]), torch.rand(1, 3, 8, 16), torch.randn(1, 3, 8, 16)
    found = output_and_gradients(torch.compile(net, backend="aot_eager", fullgraph=True), image, grad)
    assert max(map(error, found, output_and_gradients(net, image, grad))) < 1e-4


def test_an_untrained_net_stays_near_its_input():
    image = torch.rand(1, 3, 16, 16)
    assert 0 < (unmurk.create("FA-Mamba", preset="small")(image) - image).abs().max() < 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "smal"}, "Did you mean 'small'"),
        ({"scan": "2d"}, "scan"),
        ({"global_branch": "swin"}, "global_branch"),
        ({"wavelet": "morlet"}, "Unknown wavelet"),
        ({"depths": []}, "positive depths"),
        ({"depths": [2, 0]}, "positive depths"),
        ({"width": 2}, "at least 3"),
        ({"width": 20, "global_branch": "transformer"}, "6 heads"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(UnmurkError, match=message):
        unmurk.create("FA-Mamba", **arguments)
