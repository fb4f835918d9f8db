"""Filters on images that wrap around, as the FFT takes them. Images are (..., H, W), and kernels odd squares."""

import math
from collections.abc import Sequence

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.fft import fftfreq, rfft2, rfftfreq
from torch.nn import functional as F


def wrapped(image: Tensor, margin: int) -> Tensor:
    """Extended by at least `margin`, with a ramp from each far border to the near one. A jump there would ring."""
    for axis in (-1, -2):
        size = image.shape[axis]
        ramp = torch.linspace(0, 1, next_fast_len(size + margin, real=True) - size + 2)[1:-1]
        bridge = image.narrow(axis, -1, 1).lerp(image.narrow(axis, 0, 1), ramp if axis == -1 else ramp[:, None])
        image = torch.cat([image, bridge], axis)
    return image


def spectrum_of(kernel: Tensor, shape: Sequence[int]) -> Tensor:
    side = len(kernel)
    return rfft2(F.pad(kernel, (0, shape[1] - side, 0, shape[0] - side)).roll((-(side // 2), -(side // 2)), (0, 1)))


def centre_of(kernel: Tensor) -> tuple[float, float]:
    """How far its mass lies below and right of its middle."""
    offsets = torch.arange(len(kernel)).float() - len(kernel) // 2
    return float(kernel.sum(1) @ offsets), float(kernel.sum(0) @ offsets)


def angles(shape: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The frequencies of a spectrum, down and across, in radians a pixel."""
    return math.tau * fftfreq(shape[0])[:, None], math.tau * rfftfreq(shape[1])


def gradient(image: Tensor) -> Tensor:
    return torch.stack([image.roll(-1, -1) - image, image.roll(-1, -2) - image])


def gradient_transposed(field: Tensor) -> Tensor:
    return field[0].roll(1, -1) - field[0] + field[1].roll(1, -2) - field[1]


def gradient_power(shape: Sequence[int]) -> Tensor:
    """The spectrum of `gradient_transposed(gradient(x))`, over that of x."""
    down, across = angles(shape)
    return 4 - 2 * down.cos() - 2 * across.cos()
