"""Every combination of the per-pixel stages against its equation in float64: outputs and all gradients."""

import itertools

import pytest
import torch
from torch import nn

from unmurk.layers import ChannelNorm
from unmurk.ops.backends import use_backend
from unmurk.ops.pixelwise import pixelwise

STAGES = ("norm", "before", "gelu", "after", "residual")
CHAINS = [set(chain) for size in range(1, 6) for chain in itertools.combinations(STAGES, size)]


def make(chain, shape, hidden, outputs, dtype=torch.float32):
    stages, channels = {"gelu": "gelu" in chain, "scale": 0.3}, shape[1]
    if "norm" in chain:
        stages["norm"] = ChannelNorm(channels)
        for parameter in stages["norm"].parameters():
            nn.init.normal_(parameter)
    for name, width in (("before", hidden), ("after", outputs)):
        if name in chain:
            stages[name], channels = nn.Conv2d(channels, width, 1, bias=width % 2 == 1), width
    if "residual" in chain:
        stages["residual"] = torch.randn(shape[0], channels, *shape[2:]).to(dtype).requires_grad_()
    return (3 * torch.randn(shape) + 2).to(dtype).requires_grad_(), stages


def equation(x, scale, gelu, norm=None, before=None, after=None, residual=None):
    def convolve(x, layer):
        y = x @ layer.weight.double().flatten(1).T
        return y if layer.bias is None else y + layer.bias

    x = x.double().movedim(1, 3)
    if norm:
        x = (x - x.mean(3, keepdim=True)) / (x.var(3, correction=0, keepdim=True) + 1e-5).sqrt()
        x = x * norm.weight + norm.bias
    x = convolve(x, before) if before else x
    x = x * (1 + torch.erf(x / 2**0.5)) / 2 if gelu else x
    x = (convolve(x, after) if after else x).movedim(3, 1)
    return x if residual is None else residual + scale * x


def assert_matches(x, stages, tolerance):
    layers = [stage for stage in stages.values() if isinstance(stage, nn.Module)]
    leaves = [x, *nn.ModuleList(layers).parameters(), *([stages["residual"]] if "residual" in stages else [])]
    found, expected = pixelwise(x, **stages), equation(x, **stages)
    grad = torch.randn_like(found)
    assert found.dtype == x.dtype
    for ours, exact in zip(*([y, *torch.autograd.grad(y, leaves, grad.to(y))] for y in (found, expected)), strict=True):
        assert ours.shape == exact.shape
        assert (ours - exact).abs().max() <= tolerance * exact.abs().max()


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("chain", CHAINS, ids=lambda chain: "-".join(sorted(chain)))
def test_every_chain(chain, backend, kernels_run):
    with use_backend(backend):
        assert_matches(*make(chain, (2, 20, 9, 15), 75, 34), 1e-5)
    assert (("pixelwise_backward", "numba") in kernels_run) == (backend == "numba")


@pytest.mark.parametrize(
    ("shape", "hidden", "outputs"), [((1, 3, 1, 1), 1, 1), ((1, 32, 8, 16), 128, 32), ((3, 129, 5, 13), 17, 107)]
)
def test_widths_on_and_off_the_vector_size(shape, hidden, outputs, kernel):
    assert_matches(*make(STAGES, shape, hidden, outputs), 1e-5)


def test_bfloat16(kernel):
    assert_matches(*make(STAGES, (2, 20, 9, 11), 75, 34, torch.bfloat16), 1e-2)


def test_gelu_far_from_zero(kernel):
    x = torch.tensor([-1e30, -50, -6, -1e-6, 0, 1e-6, 6, 50, 1e30]).view(1, -1, 1, 1)
    torch.testing.assert_close(pixelwise(x, gelu=True), equation(x, 1, True).float(), rtol=1e-6, atol=1e-9)


def test_a_nan_spoils_its_own_pixel_alone(kernel):
    x, stages = make(STAGES, (1, 20, 30, 10), 75, 20)
    with torch.no_grad():
        x[0, 3, 1, 2] = torch.nan
        assert pixelwise(x, **stages).isnan().any(1).nonzero().tolist() == [[0, 1, 2]]


def test_layers_that_do_not_fit_never_reach_the_kernel():
    x = torch.ones(1, 8, 4, 4)
    for stages in ({"after": nn.Conv2d(9, 8, 1)}, {"before": nn.Conv2d(8, 8, 3)}, {"norm": ChannelNorm(9)}):
        with pytest.raises(ValueError, match="channels"):
            pixelwise(x, **stages)
    with pytest.raises(RuntimeError, match="size"):
        pixelwise(x, gelu=True, residual=torch.ones(1, 8, 3, 4))
