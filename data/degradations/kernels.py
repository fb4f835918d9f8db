"""Blur kernels. Each sums to 1 and is centred, so a blurred image stays aligned with the clean one."""

import cv2
import numpy as np
from numpy.typing import NDArray

from .base import Image, Plane


def convolve(array: Image, kernel: Plane) -> Image:
    return np.asarray(cv2.filter2D(array, -1, kernel), np.float32)


def disc_kernel(radius: float) -> Plane:
    """What a round aperture makes of a point that is out of focus, with a rim one pixel wide."""
    reach = int(np.ceil(radius - 0.5))
    offsets = np.arange(-reach, reach + 1, dtype=np.float32)
    disc = (radius + 0.5 - np.hypot(offsets, offsets[:, None])).clip(0, 1)
    return disc / disc.sum()


def aperture_kernel(radius: float, blades: int, turn: float) -> Plane:
    """`disc_kernel` for an aperture that `blades` straight blades close."""
    reach = int(np.ceil(radius + 0.5))
    offsets = np.arange(-reach, reach + 1)
    normals = np.exp(1j * (turn + 2 * np.pi * np.arange(blades) / blades))
    distance = ((offsets + 1j * offsets[:, None]) * normals[:, None, None]).real.max(0)
    opening = (radius * np.cos(np.pi / blades) + 0.5 - distance).clip(0, 1)
    return (opening / opening.sum()).astype(np.float32)


def path_kernel(path: NDArray[np.complexfloating], light: NDArray[np.floating] | None = None) -> Plane:
    """The trail of a point that leaves equal light, or `light`, at each position x + iy of `path`."""
    light = np.ones(len(path)) if light is None else light
    path = path - np.average(path, weights=light)
    reach = int(np.ceil(max(np.abs(path.real).max(), np.abs(path.imag).max())))
    offsets = np.arange(-reach, reach + 1)[:, None]
    down, across = ((1 - np.abs(offsets - positions)).clip(min=0) for positions in (path.imag, path.real))
    return (down * light @ across.T / light.sum()).astype(np.float32)
