"""Dividing out a known blur, with a total-variation prior on brightness (Wang, Yang, Yin and Zhang, 2008)."""

import torch
from torch import Tensor
from torch.fft import irfft2, rfft2

from .periodic import angles, centre_of, gradient, gradient_power, gradient_transposed, spectrum_of, wrapped

THINNING = 1.2
"""A measured kernel also holds the softness of the scene's own edges. This power takes some of that out."""

DOUBT = 0.015
"""A frequency with less than this share of its power left stays as it is, or an error in the kernel would ring."""

VARIATION_COST = 1.5e-3
SMOOTHINGS = 0.02, 0.03, 0.06, 0.15, 0.4


def deconvolve(image: Tensor, kernel: Tensor) -> Tensor:
    """(3, H, W) without the blur of `kernel`, and not shifted."""
    (height, width), kernel = image.shape[1:], kernel**THINNING / (kernel**THINNING).sum()
    padded = wrapped(image, 2 * len(kernel))
    shape, grey = padded.shape[1:], padded.mean(0)
    (down, across), (below, right) = angles(shape), centre_of(kernel)
    blur = spectrum_of(kernel, shape) * torch.exp(1j * down * below) * torch.exp(1j * across * right)
    inverse, power, smoothness = blur.conj() + DOUBT, blur.abs().square() + DOUBT, gradient_power(shape)

    # The eye sees little detail in colour, so one linear step does for it.
    colour = irfft2(rfft2(padded - grey) * (inverse / (power + SMOOTHINGS[2] * smoothness)), shape)
    sharp, observed = grey, grey
    for smoothing in SMOOTHINGS:
        edges = gradient(sharp)
        edges *= (1 - VARIATION_COST / smoothing / (torch.hypot(*edges) + 1e-6)).clamp(min=0)
        spectrum = (inverse * rfft2(observed) + smoothing * rfft2(gradient_transposed(edges))) / (
            power + smoothing * smoothness
        )
        sharp, observed = irfft2(spectrum, shape), irfft2(blur * spectrum, shape)  # which fills in the margin
        observed[:height, :width] = grey[:height, :width]
    return (sharp + colour)[:, :height, :width]
