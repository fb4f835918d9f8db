"""A small problem for each operator that has a GPU kernel. A kernel must solve it before it is trusted on a device."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from unmurk.ops import deform, frequency, gate, norm, selective_scan, strips, wavelet
from unmurk.ops.backends import use_backend
from unmurk.support.devices import first_line

TOLERANCE = 0.01
"""Of the largest value. It lets TF32 pass, and no wrong index."""

IMAGE = 2, 32, 6, 10

type Draw = Callable[..., nn.Parameter]
"""Gives random inputs of a shape."""


def _strips(draw: Draw) -> Tensor:
    def strip(height: int, width: int) -> list[nn.Conv2d]:
        layer = nn.Conv2d(32, 32, (height, width), padding="same", groups=32, device="meta")
        layer.weight, layer.bias = draw(32, 1, height, width), draw(32)
        return [layer]

    return strips.strip_convolutions(draw(*IMAGE), strip(1, 7), strip(7, 1))


def _scan(draw: Draw) -> Tensor:
    u, states = draw(2, 70, 32), selective_scan.STATES
    order = torch.stack([torch.arange(70), torch.arange(70).flip(0)]).to(u.device)
    coefficients, decay = draw(2, 70, 2, 2 + 2 * states), -draw(2, states, 32).exp()
    return selective_scan.selective_scan(u, coefficients, draw(2, 2, 32), draw(2, 32), decay, draw(2, 32), order)


PROBLEMS: dict[str, Callable[[Draw], Tensor]] = {
    "deform": lambda draw: deform.deform_sample(draw(*IMAGE), draw(2, 108, 6, 10)),
    "frequency": lambda draw: frequency.frequency_convolution(draw(*IMAGE), draw(2, 32, 21), draw(2, 32, 21)),
    "gate": lambda draw: gate.tanh_gate(draw(*IMAGE), draw(*IMAGE)),
    "norm": lambda draw: norm.channel_norm(draw(*IMAGE), draw(32), draw(32), 1e-5),
    "selective_scan": _scan,
    "strips": _strips,
    "wavelet": lambda draw: wavelet.iwt(wavelet.dwt(draw(*IMAGE)) * draw(128, 1, 1)),
}


def fault_of(operator: str, backend: str, device: torch.device) -> str | None:
    """Why `backend` cannot be used, or None if its output and gradients are those of the reference in float64."""
    expected = _solve(operator, "reference", torch.device("cpu"), torch.float64)
    try:
        found = _solve(operator, backend, device, torch.float32)
    except Exception as error:  # no C compiler, no Python.h, a build for another torch or card
        return first_line(error)
    for ours, exact in zip(found, expected, strict=True):
        if ours.shape != exact.shape or not (ours - exact).abs().max() <= TOLERANCE * exact.abs().max():
            return "its results differ from the reference's"
    return None


def _solve(operator: str, backend: str, device: torch.device, dtype: torch.dtype) -> list[Tensor]:
    generator, inputs = torch.Generator().manual_seed(0), []

    def draw(*shape: int) -> nn.Parameter:
        inputs.append(nn.Parameter(torch.randn(shape, generator=generator, dtype=torch.float32).to(device, dtype)))
        return inputs[-1]

    with use_backend(backend):
        output = PROBLEMS[operator](draw)
        gradients = torch.autograd.grad(output, inputs[:], draw(*output.shape))
    return [tensor.detach().cpu() for tensor in (output, *gradients)]
