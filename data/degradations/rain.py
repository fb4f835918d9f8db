"""Falling rain, as sheets of bright streaks, and the veil that heavy rain or snow draws over the distance."""

from typing import Annotated

import cv2
import numpy as np
from numpy.random import Generator
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Plane, Range, draw_log, within
from .haze import veiled
from .kernels import convolve, path_kernel
from .scene import scatter_points

SHEETS = (0.55, 0.75), (0.33, 1.0), (0.12, 1.4)
"""Each sheet's share of the streaks, and how much longer, wider and brighter they are than a typical one."""


@DEGRADATIONS.register("rain_streaks", gives_way=True)
@dataclass(frozen=True, config=CHECKED)
class RainStreaks:
    coverage: Annotated[Range, within(0.001, 1)] = (0.07, 0.5)
    """Area of the streaks, as a share of the photo."""

    length: Annotated[Range, within(2, 500)] = (14, 80)
    """Of a typical streak, in pixels."""

    width: Annotated[Range, within(0.5, 20)] = (0.9, 3.2)
    """Of a typical streak, in pixels."""

    brightness: Annotated[Range, within(0.01, 2)] = (0.1, 0.55)
    """What a typical streak adds to the photo, as a share of white."""

    veil: Annotated[Range, within(0, 20)] = (0, 0)
    """Drops too far off to be seen act as haze. This is its `density`."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        coverage, length, width, brightness = (
            draw_log(rng, bounds) for bounds in (self.coverage, self.length, self.width, self.brightness)
        )
        wind = rng.normal(0, 0.3)
        streaks = sum(
            brightness * scale * _sheet(clean.shape, coverage * share, length * scale, width * scale, wind, rng)
            for share, scale in SHEETS
        )
        scene = veiled(clean, rng.uniform(*self.veil), rng)
        # A drop adds its own light, and hides some of what is behind it.
        return (scene + np.asarray(streaks, np.float32)[..., None] * (1 - rng.random() ** 2 * scene)).clip(0, 1)


def _sheet(shape: tuple[int, ...], coverage: float, length: float, width: float, wind: float, rng: Generator) -> Plane:
    """Points of unequal brightness, all drawn out alike. Falling drops quiver, so a streak's light swells and fades."""
    along = np.linspace(-0.5, 0.5, int(2 * length) + 2)
    light = np.cos(np.pi * along).clip(min=1e-6) ** rng.uniform(0.1, 1.5)
    light *= 1 + rng.uniform(0, 0.5) * np.cos(rng.uniform(5, 25) * along + rng.uniform(0, 2 * np.pi))
    kernel = path_kernel(1j * np.exp(1j * rng.normal(wind, 0.04)) * length * along, light)
    kernel = np.asarray(cv2.GaussianBlur(np.pad(kernel, int(width) + 1), (0, 0), width / 2.8), np.float32)

    margin = len(kernel) // 2
    points = np.zeros((shape[0] + 2 * margin, shape[1] + 2 * margin), np.float32)
    places = scatter_points(points.shape, 1e6 * coverage / (length * width), 0, rng)
    points[places.imag.astype(int), places.real.astype(int)] = rng.lognormal(-0.1, 0.55, len(places))
    return convolve(points, kernel / kernel.max())[margin:-margin, margin:-margin].clip(min=0)
