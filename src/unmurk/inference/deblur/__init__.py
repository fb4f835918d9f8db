"""The model `deblur`, which is not trained: it measures one blur for the whole frame, and divides it out."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.architecture import Traits

from .deconvolution import deconvolve
from .estimation import find_kernel

WORKING_PIXELS = 1_000_000
"""A larger photo is mended at this size, and gets the change. So the blur that it can mend grows with the photo."""

GAMMA = 1.3
"""Cameras blur light, which is about the stored value to the power 2.2. That much would amplify the shadows' noise."""


class Deblurrer(nn.Module):
    traits = Traits(bytes_per_pixel=48)

    def forward(self, image: Tensor) -> Tensor:
        return torch.stack([self._restore(one) for one in image])

    def _restore(self, image: Tensor) -> Tensor:
        small = _working_copy(image)
        kernel = find_kernel(small.mean(0) ** GAMMA)
        if kernel is None:
            return image
        change = deconvolve(small**GAMMA, kernel).clamp(0, 1) ** (1 / GAMMA) - small
        return F.interpolate(change[None].to(image), image.shape[1:], mode="bicubic")[0].add_(image)


def finds_blur(image: Tensor) -> bool:
    """Whether `Deblurrer` would change this (3, H, W) image."""
    return find_kernel(_working_copy(image).mean(0) ** GAMMA) is not None


def _working_copy(image: Tensor) -> Tensor:
    """On the CPU: thousands of small steps would gain nothing from a GPU."""
    factor = math.sqrt(WORKING_PIXELS / image[0].numel())
    if factor < 1:
        size = [max(1, round(factor * side)) for side in image.shape[1:]]
        image = F.interpolate(image[None], size, mode="bilinear", antialias=True)[0]
    return image.clamp(0, 1).cpu()
