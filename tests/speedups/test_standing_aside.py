"""A sped-up net must behave as its source reads, whatever is done to its modules."""

import copy
import pickle

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrize, prune

import unmurk
from unmurk.ops.backends import use_backend
from unmurk.speedups import bands

NETS = {
    "FreANet": {"preset": "lowlight", "width": 4, "depths": [1, 1], "units": 2},
    "FA-Mamba": {"width": 6, "depths": [1], "hfem_width": 2},
}
IMAGE = torch.rand(1, 3, 8, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture(params=NETS)
def nets(request, monkeypatch):
    """The same weights, sped up and not."""
    monkeypatch.setattr(bands, "BAND_ELEMENTS", 200)
    plain = unmurk.create(request.param, accelerated=False, **NETS[request.param])
    for parameter in plain.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return unmurk.accelerate(copy.deepcopy(plain)), plain


def names_of(net, kind=nn.Module):
    return [name for name, module in net.named_modules() if name and isinstance(module, kind)]


def one_of_each(net, kind=nn.Module):
    """FreANet's later blocks are like its first."""
    return [name for name in names_of(net, kind) if not name.startswith(("encoder.1", "decoder"))]


def assert_agree(first, second):
    torch.testing.assert_close(first, second, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("training", [False, True])
def test_a_hook_on_any_one_module_gets_its_true_input_and_output(nets, training):
    def record(name, net):
        calls = []
        hook = net.get_submodule(name).register_forward_hook(lambda _, inputs, output: calls.append((inputs, output)))
        with hook, torch.set_grad_enabled(training):
            net(IMAGE)
        return calls

    for name in one_of_each(nets[0]):
        found, expected = (record(name, net) for net in nets)
        assert expected or isinstance(nets[1].get_submodule(name), nn.ModuleList | nn.Sequential), name
        assert_agree({name: found}, {name: expected})


def test_a_global_hook_sees_every_convolution(nets):
    seen = []
    with nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(module)), torch.no_grad():
        nets[0](IMAGE)
    assert sum(isinstance(module, nn.Conv2d) for module in seen) == len(names_of(nets[0], nn.Conv2d))


class Tripled(nn.Conv2d):
    def forward(self, x):
        return 3 * super().forward(x)


def subclass(layer):
    layer.__class__ = Tripled


def reflect(layer):
    layer.padding_mode = "replicate"


def patch_forward(layer):
    layer.forward = lambda x: 3 * nn.Conv2d.forward(layer, x)


@pytest.mark.parametrize(
    "change",
    [
        subclass,
        reflect,
        patch_forward,
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
        lambda layer: parametrize.register_parametrization(layer, "weight", nn.Softplus()),
    ],
    ids=["subclass", "padding", "patch", "prune", "parametrize"],
)
@torch.no_grad()
def test_a_change_to_any_one_convolution_takes_effect(nets, change):
    for name in one_of_each(nets[0], nn.Conv2d):
        changed = copy.deepcopy(nets)
        for net in changed:
            change(net.get_submodule(name))
        assert_agree(*({name: net(IMAGE)} for net in changed))


def test_a_pruned_net_trains(nets):
    for net in nets:
        for name in names_of(net, nn.Conv2d):
            prune.l1_unstructured(net.get_submodule(name), "weight", 0.3)
        for _ in range(2):
            net(IMAGE).square().mean().backward()
    assert_agree(*([parameter.grad for parameter in net.parameters()] for net in nets))


def test_without_acceleration_only_the_papers_operators_have_kernels(nets, kernels_run):
    fast, plain = nets
    assert list(fast.state_dict()) == list(plain.state_dict())
    plain(IMAGE)
    assert {name for name, _ in kernels_run} <= {"deform_sample", "project", "mix", "expand", "haar", "selective_scan"}
    pickle.loads(pickle.dumps(fast))(IMAGE)
    assert ("channel_norm", "numba") in kernels_run


def test_basicsr_builds_the_sped_up_net(kernels_run):
    from basicsr.archs import build_network

    build_network({"type": "FreANetS", "width": 4})(IMAGE)
    assert ("pixelwise", "numba") in kernels_run


def test_second_order_gradients_raise_and_are_right_in_the_plain_form(nets):
    def penalty(image):
        (slope,) = torch.autograd.grad(nets[0](image).square().sum(), image, create_graph=True)
        return slope.square().sum()

    with pytest.raises(unmurk.UnmurkError, match="UNMURK_BACKEND=reference"):
        penalty(IMAGE.clone().requires_grad_()).backward()
    nets[0].double()
    with use_backend("reference"):
        assert torch.autograd.gradcheck(penalty, IMAGE.double().requires_grad_(), fast_mode=True, eps=1e-8, rtol=1e-2)
