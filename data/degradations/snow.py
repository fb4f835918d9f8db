"""Falling snow, as sheets of flakes at several distances from the lens."""

from typing import Annotated, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Plane, Range, draw_log, tint, within
from .haze import veiled
from .kernels import convolve, disc_kernel, path_kernel
from .scene import scatter_points


class Sheet(NamedTuple):
    share: float
    """Of all the flakes."""

    scale: float
    """Nearer flakes look larger, and move faster."""

    defocus: float
    """Radius of their blur, as a share of their own radius."""

    opacity: float


SHEETS = (
    Sheet(share=0.70, scale=0.45, defocus=0.5, opacity=0.8),
    Sheet(share=0.22, scale=1.0, defocus=0.4, opacity=1.0),
    Sheet(share=0.065, scale=1.9, defocus=0.7, opacity=1.0),
    Sheet(share=0.015, scale=4.0, defocus=1.1, opacity=0.75),
)
CORNERS = 7
SUBPIXEL_BITS = 4


@DEGRADATIONS.register("snow")
@dataclass(frozen=True, config=CHECKED)
class Snow:
    density: Annotated[Range, within(1, 100_000)] = (800, 9000)
    """Flakes per megapixel."""

    size: Annotated[Range, within(0.5, 20)] = (1.4, 3.2)
    """Radius of a flake at middle distance, in pixels. The nearest are four times as large."""

    streak: Annotated[Range, within(0, 10)] = (0, 5)
    """How many of its radii a flake falls during the exposure."""

    opacity: Annotated[Range, within(0, 1)] = (1, 1)
    """Below 1, the flakes are fainter, as they are at dusk."""

    veil: Annotated[Range, within(0, 20)] = (0, 0)
    """Flakes too far off to be seen act as haze. This is its `density`."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        density, size, streak = draw_log(rng, self.density), rng.uniform(*self.size), rng.uniform(*self.streak)
        wind = rng.normal(0, 0.45)
        clear = np.ones(clean.shape[:2], np.float32)
        for sheet in SHEETS:
            radius = size * sheet.scale
            flakes = _draw_flakes(clear.shape, density * sheet.share, radius, rng)
            fall = 1j * np.exp(1j * rng.normal(wind, 0.15)) * np.linspace(0, streak * radius, 64)
            flakes = convolve(convolve(flakes, disc_kernel(sheet.defocus * radius)), path_kernel(fall))
            # Flakes outshine most scenes, so a streak stays brighter than its share of the exposure suggests.
            clear *= 1 - sheet.opacity * np.tanh((1.5 + streak / 3) * flakes.clip(min=0))
        clear = 1 - rng.uniform(*self.opacity) * (1 - clear)
        colour = rng.uniform(0.85, 1) * tint(rng, 0.015)
        scene = veiled(clean, rng.uniform(*self.veil), rng)
        return (colour + clear[..., None] * (scene - colour)).clip(0, 1)


def _draw_flakes(shape: tuple[int, ...], per_megapixel: float, radius: float, rng: Generator) -> Plane:
    """Ragged polygons of unequal size and brightness, on black."""
    centres = scatter_points(shape, per_megapixel, 2 * radius, rng)[:, None]
    count = len(centres)
    radii = radius * rng.lognormal(-0.1, 0.3, (count, 1)) * rng.uniform(0.45, 1.3, (count, CORNERS))
    corners = centres + radii * np.exp(2j * np.pi * (np.arange(CORNERS) / CORNERS + rng.random((count, 1))))
    outlines = (np.stack([corners.real, corners.imag], -1) * 2**SUBPIXEL_BITS).astype(np.int32)
    canvas = np.zeros(shape, np.float32)
    for outline, brightness in zip(outlines, rng.uniform(0.2, 1, count).tolist(), strict=True):
        cv2.fillPoly(canvas, [outline], brightness, shift=SUBPIXEL_BITS)
    return canvas
