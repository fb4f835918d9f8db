"""The blur of a grey image, from coarse to fine (Cho and Lee, 2009; Xu, Zheng and Jia, 2013).

Each round guesses a cartoon of the sharp scene, with few and steep edges, and fits the kernel that blurs it into the
image.
"""

import cv2
import torch
from torch import Tensor
from torch.fft import irfft2, rfft2
from torch.nn import functional as F

from .periodic import centre_of, gradient, gradient_power, gradient_transposed, spectrum_of, wrapped

RADII = 1, 2, 3, 4, 6, 8, 11, 15
"""Of the kernel at each scale."""

ROUNDS, PATCH = 5, 288
FIRST_EDGE_COST, LEAST_EDGE_COST = 0.012, 0.002

SHARP = 0.37
"""Curvature over one pixel, as a share of that over three. A step has 1, and a smooth ramp a ninth."""

LEAST_SPREAD = 1.6
"""In pixels. A sharp photo also gives a small kernel, since its edges are no cartoon's."""

MOST_ON_RIM, MOST_COVERED = 0.02, 0.22
"""Shares of the kernel's mass and of its square. Beyond them, the blur is too large or was not found."""


def find_kernel(grey: Tensor) -> Tensor | None:
    """None if the image is sharp anywhere, or its blur cannot be measured. A wrong kernel would ring."""
    if min(grey.shape) < 6 * RADII[-1] or _curvature(grey, 1) >= SHARP * _curvature(grey, 3):
        return None
    patch = _richest_patch(grey)
    if patch.std() < 0.005:
        return None
    kernel = _estimate(patch * (0.2 / patch.std()))
    squares = (torch.arange(len(kernel)) - RADII[-1]).float().square()
    spread = ((kernel.sum(0) + kernel.sum(1)) @ squares).sqrt()
    is_found = 1 - kernel[1:-1, 1:-1].sum() < MOST_ON_RIM and (kernel > 0).float().mean() < MOST_COVERED
    return kernel if is_found and spread > LEAST_SPREAD else None


def _curvature(grey: Tensor, step: int) -> Tensor:
    """Near the strongest, in the direction where that is weakest. Borders often have a frame, and are left out."""
    height, width = grey.shape

    def shifted(down: int, across: int) -> Tensor:
        return grey[8 + down : height - 8 + down : 2, 8 + across : width - 8 + across : 2]

    ways = (0, step), (step, 0), (step, step), (step, -step)
    curvatures = torch.stack([shifted(y, x) + shifted(-y, -x) - 2 * shifted(0, 0) for y, x in ways]).abs().flatten(1)
    return curvatures.topk(1 + curvatures.shape[1] // 1000).values[:, -1].min()


def _richest_patch(grey: Tensor) -> Tensor:
    """The one with the most edges of both directions."""
    energy = gradient(F.avg_pool2d(grey[None], 4)[0])[:, :-1, :-1].square()
    richness = F.avg_pool2d(energy, [min(PATCH // 4, side) for side in energy.shape[1:]], 4).amin(0)
    top, left = (16 * index for index in divmod(int(richness.argmax()), richness.shape[1]))
    return grey[top : top + PATCH, left : left + PATCH]


def _estimate(patch: Tensor) -> Tensor:
    kernel, edge_cost = F.pad(torch.tensor([[0.6]]), [1] * 4) + 0.4 / 9, FIRST_EDGE_COST
    for radius in RADII:
        side = 2 * radius + 1
        height, width = (round(size * side / (2 * RADII[-1] + 1)) for size in patch.shape)
        blurred, kernel = wrapped(_resized(patch, height, width), side), _resized(kernel, side, side)
        inside = torch.zeros_like(blurred)
        inside[radius : height - radius - 1, radius : width - radius - 1] = 1
        for _ in range(ROUNDS):
            kernel = kernel / kernel.sum()
            edges = gradient(_cartoon(blurred, kernel, edge_cost)) * inside
            strength = torch.hypot(*edges)
            edges *= strength > strength.flatten()[::7].quantile(0.9).clamp(max=0.03)
            kernel = _tidied(_fitted(kernel, edges, gradient(blurred)))
            edge_cost = max(edge_cost / 1.05, LEAST_EDGE_COST)
    return kernel


def _resized(image: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(image[None, None], (height, width), mode="bilinear", antialias=True)[0, 0]


def _cartoon(blurred: Tensor, kernel: Tensor, edge_cost: float) -> Tensor:
    """Minimises the error after blurring, plus `edge_cost` for each pixel that has any gradient."""
    blur, smoothness = spectrum_of(kernel, blurred.shape), gradient_power(blurred.shape)
    fit, power = blur.conj() * rfft2(blurred), blur.real.square() + blur.imag.square()
    image, weight = blurred, 2 * edge_cost
    while weight < 300:
        edges = gradient(image)
        edges *= edges[0].square() + edges[1].square() > edge_cost / weight
        spectrum = fit.add(rfft2(gradient_transposed(edges)), alpha=weight)
        image = irfft2(spectrum * power.add(smoothness, alpha=weight).reciprocal(), blurred.shape)
        weight *= 3
    return image


def _fitted(kernel: Tensor, edges: Tensor, blurred_edges: Tensor) -> Tensor:
    """Least squares, by conjugate gradients from `kernel`."""
    shape, radius = edges.shape[1:], len(kernel) // 2
    spectrum = rfft2(edges)
    power = (spectrum.real.square() + spectrum.imag.square()).sum(0) + 1

    def near_zero(spectrum: Tensor) -> Tensor:
        return irfft2(spectrum, shape).roll((radius, radius), (0, 1))[: len(kernel), : len(kernel)]

    residual = near_zero((spectrum.conj() * rfft2(blurred_edges)).sum(0) - power * spectrum_of(kernel, shape))
    direction = residual
    for _ in range(10):
        product, size = near_zero(power * spectrum_of(direction, shape)), residual.square().sum() + 1e-12
        step = size / ((direction * product).sum() + 1e-12)
        kernel, residual = kernel + step * direction, residual - step * product
        direction = residual + residual.square().sum() / size * direction
    return kernel


def _tidied(kernel: Tensor) -> Tensor:
    """Without faint values and specks, summing to 1, and centred to the nearest pixel."""
    kernel = kernel.clamp(min=1e-9)
    kernel = kernel * (kernel > 0.08 * kernel.max())
    parts = torch.from_numpy(cv2.connectedComponents((kernel > 0).byte().numpy())[1]).long()
    masses = torch.bincount(parts.flatten(), kernel.flatten())
    kernel = kernel * (masses[parts] >= torch.minimum(0.08 * masses.sum(), masses.max()))
    kernel = kernel / kernel.sum()
    return kernel.roll([-round(offset) for offset in centre_of(kernel)], (0, 1))
