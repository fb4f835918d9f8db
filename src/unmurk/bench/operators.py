"""FreANet's operators, against their references."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor, nn

from unmurk.bench.row import Row
from unmurk.ops.backends import is_plain, use_backend
from unmurk.ops.deform import deform_sample
from unmurk.ops.frequency import TAPS, frequency_convolution
from unmurk.ops.gate import tanh_gate
from unmurk.ops.norm import channel_norm
from unmurk.ops.strips import strip_convolutions
from unmurk.support.devices import default_device
from unmurk.support.timing import best_seconds

CHANNELS, SIDE = 32, 256


def run() -> Iterator[Row]:
    with use_backend("reference"):
        plain = dict(_seconds())
    for work, seconds in _seconds():
        yield Row(f"{work}, {CHANNELS}×{SIDE}×{SIDE}", seconds, plain[work])


def _seconds() -> Iterator[tuple[str, float]]:
    def image(channels: int = CHANNELS) -> Tensor:
        layout = torch.contiguous_format if is_plain() else torch.channels_last
        return torch.randn(1, channels, SIDE, SIDE).contiguous(memory_format=layout).requires_grad_()

    def strips(*shapes: tuple[int, int]) -> list[nn.Conv2d]:
        return [nn.Conv2d(CHANNELS, CHANNELS, (h, w), padding=(h // 2, w // 2), groups=CHANNELS) for h, w in shapes]

    with default_device():
        x, grad = image(), image().detach()
        across, down = (torch.randn(2, CHANNELS, TAPS, requires_grad=True) for _ in range(2))
        operators: dict[str, Callable[[], Tensor]] = {
            "Channel norm": partial(channel_norm, x, across[0, :, 0], down[0, :, 0], 1e-5),
            "DCNv3 sampling": partial(deform_sample, x, image(108)),
            "Strip convolutions": partial(
                strip_convolutions, x, strips((1, 7), (1, 11), (1, 21)), strips((7, 1), (11, 1), (21, 1))
            ),
            "Frequency branch": partial(frequency_convolution, x, across, down),
            "MPA gate": partial(tanh_gate, x, image()),
        }
    for name, operator in operators.items():
        yield f"{name}, forward", best_seconds(torch.no_grad()(operator), budget=0.2)
        yield f"{name}, forward and backward", best_seconds(partial(_both_ways, operator, grad), budget=0.2)


def _both_ways(operator: Callable[[], Tensor], grad: Tensor) -> None:
    operator().backward(grad)
