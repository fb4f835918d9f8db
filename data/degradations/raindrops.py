"""Drops on a window or a lens. Each is a small fish-eye lens, which shows the scene and the sky upside down."""

from typing import Annotated

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Range, draw_log, tint, within
from .kernels import convolve, disc_kernel
from .scene import Frame, resize, scatter_points

VIEW_SIDE = 32
"""The picture inside a drop has this many pixels a side."""

CORNERS = 16


@DEGRADATIONS.register("raindrops")
@dataclass(frozen=True, config=CHECKED)
class Raindrops:
    coverage: Annotated[Range, within(0.001, 0.6)] = (0.06, 0.3)
    """Area of the drops, as a share of the photo."""

    size: Annotated[Range, within(2, 200)] = (4, 18)
    """Radius of a typical drop, in pixels. Single drops run from half to twice that."""

    defocus: Annotated[Range, within(0, 2)] = (0.3, 0.8)
    """Radius of the drops' blur, as a share of `size`. The camera is focused on the scene behind them."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        size = draw_log(rng, self.size)
        centres, half_widths, half_heights = _place_drops(clean, rng.uniform(*self.coverage), size, rng)
        owner = _draw_drops(clean.shape[:2], centres, half_widths, half_heights, rng)
        rows, columns = np.nonzero(owner >= 0)
        drop = owner[rows, columns]
        across = (columns - centres.real[drop]) / half_widths[drop]
        down = (rows - centres.imag[drop]) / half_heights[drop]
        # A flat drop bends light less than a round one, and so takes in less of the sky.
        down -= rng.uniform(0, 0.8, len(centres))[drop]
        view_row, view_column = (
            ((axis + 1) * VIEW_SIDE / 2).astype(int).clip(0, VIEW_SIDE - 1) for axis in (down, across)
        )

        drops = np.zeros((*owner.shape, 4), np.float32)
        drops[rows, columns] = _view_in_a_drop(clean, rng)[view_row, view_column]
        drops = convolve(drops, disc_kernel(size * rng.uniform(*self.defocus)))
        return (clean * (1 - drops[..., 3:]) + drops[..., :3]).clip(0, 1)


def _place_drops(
    clean: Image, coverage: float, size: float, rng: Generator
) -> tuple[NDArray[np.complex128], NDArray[np.float64], NDArray[np.float64]]:
    """Centres, half widths and half heights. Drops gather in patches, and the heavy ones sag."""
    centres = scatter_points(clean.shape, 2e6 * coverage / (np.pi * size**2), 2 * size, rng)
    wetness = Frame(clean, rng).smooth_noise(rng, 1)
    rows = (centres.imag / clean.shape[0] * wetness.shape[0]).astype(int).clip(0, wetness.shape[0] - 1)
    columns = (centres.real / clean.shape[1] * wetness.shape[1]).astype(int).clip(0, wetness.shape[1] - 1)
    centres = centres[rng.logistic(size=len(centres)) < 0.8 * wetness[rows, columns]]  # keeps half
    radii = size * rng.lognormal(-0.15, 0.38, len(centres)).clip(0.5, 2)
    sag = np.exp(rng.normal(0.12 * (radii / size - 0.8), 0.08))
    return centres, radii / sag, radii * sag


def _draw_drops(
    shape: tuple[int, ...],
    centres: NDArray[np.complex128],
    half_widths: NDArray[np.float64],
    half_heights: NDArray[np.float64],
    rng: Generator,
) -> NDArray[np.int32]:
    """For each pixel, the index of the drop that covers it, or -1. Outlines are ellipses with a random dent."""
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    phases = rng.uniform(0, 2 * np.pi, (2, len(centres), 1))
    wobble = 1 + 0.07 * np.cos(2 * angles + phases[0]) + 0.06 * np.cos(3 * angles + phases[1])
    across = centres.real[:, None] + wobble * half_widths[:, None] * np.cos(angles)
    down = centres.imag[:, None] + wobble * half_heights[:, None] * np.sin(angles)
    owner = np.full(shape, -1, np.int32)
    for index, outline in enumerate(np.stack([across, down], -1).round().astype(np.int32)):
        cv2.fillConvexPoly(owner, outline, index)
    return owner


def _view_in_a_drop(clean: Image, rng: Generator) -> Image:
    """Premultiplied RGBA: the ground at the top, under a dark rim, and the sky at the bottom."""
    scene = resize(clean, (4, 4))[::-1, ::-1]
    scene = resize((scene + scene.mean((0, 1))) / 2, (VIEW_SIDE, VIEW_SIDE))
    down = np.linspace(-1, 1, VIEW_SIDE, dtype=np.float32)[:, None, None]
    across = down.transpose(1, 0, 2)
    sky = rng.uniform(0.8, 1.35) * tint(rng, 0.025)  # may be brighter than white, as a real sky is
    sky_share = 0.55 + 0.45 * np.tanh(4 * (down - 0.3 * across**2 + rng.uniform(-0.1, 0.3)))
    rim = 1 - rng.uniform(0.05, 0.3) * (down**2 + across**2).clip(max=1) ** 2
    colour = rim * (scene + sky_share * (sky - scene))
    return rng.uniform(0.65, 0.95) * np.dstack([colour, np.ones_like(rim)])
