"""Drops on a window or a lens. Each is a small fish-eye lens, which shows the scene and the sky upside down."""

from typing import Annotated

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Range, draw_log, tint, to_linear, to_srgb, within
from .kernels import aperture_kernel, convolve
from .scene import Frame, resize, scatter_points

VIEW_SIDE = 32
"""The picture inside a drop has this many pixels a side."""

CORNERS = 16


@DEGRADATIONS.register("raindrops")
@dataclass(frozen=True, config=CHECKED)
class Raindrops:
    coverage: Annotated[Range, within(0.001, 0.6)] = (0.05, 0.35)
    """Area of the drops, as a share of the photo."""

    size: Annotated[Range, within(2, 200)] = (3, 24)
    """Radius of a typical drop, in pixels. Single drops run from half to twice that."""

    defocus: Annotated[Range, within(0, 3)] = (0.2, 1.3)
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

        light = to_linear(clean)
        drops = np.zeros((*owner.shape, 4), np.float32)
        drops[rows, columns] = _view_in_a_drop(light, rng)[view_row, view_column]
        aperture = aperture_kernel(
            size * rng.uniform(*self.defocus), int(rng.choice([6, 6, 8, 24])), rng.uniform(0, np.pi)
        )
        _add_glints(drops, centres + 0.5j * half_heights, half_widths * half_heights, rng)
        drops = convolve(drops, aperture)
        return to_srgb(light * (1 - drops[..., 3:]) + drops[..., :3])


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


def _view_in_a_drop(light: Image, rng: Generator) -> Image:
    """Premultiplied RGBA light: the ground at the top, under a dark rim, and perhaps the sky at the bottom."""
    scene = resize(light, (4, 4))[::-1, ::-1]
    scene = resize((scene + scene.mean((0, 1))) / 2, (VIEW_SIDE, VIEW_SIDE))
    # A drop sees far beyond the photo, let alone a crop of it.
    scene += rng.uniform(0.2, 1) * (draw_log(rng, (0.06, 0.35)) * tint(rng, 0.5 * rng.random() ** 2) - scene)
    down = np.linspace(-1, 1, VIEW_SIDE, dtype=np.float32)[:, None, None]
    across = down.transpose(1, 0, 2)
    sky = draw_log(rng, (0.25, 1.6)) * tint(rng, 0.08)  # may be brighter than white, as a real sky is
    sky_share = 0.5 + 0.5 * np.tanh(5 * (down - 0.3 * across**2 + rng.uniform(-0.5, 0.5)))
    rim = 1 - rng.uniform(0.05, 0.6) * (down**2 + across**2).clip(max=1) ** 2
    colour = rim * (scene + sky_share * (sky - scene))
    return rng.uniform(0.8, 1) * np.dstack([colour, np.ones_like(rim)])


def _add_glints(drops: Image, places: NDArray[np.complex128], areas: NDArray[np.float64], rng: Generator) -> None:
    """Some drops catch the sun. Each is a point of light, which the blur then turns into the aperture's shape."""
    rows, columns = places.imag.astype(int), places.real.astype(int)
    lit = rng.random(len(places)) < rng.uniform(-0.3, 0.4)
    lit &= (rows >= 0) & (rows < drops.shape[0]) & (columns >= 0) & (columns < drops.shape[1])
    drops[rows[lit], columns[lit], :3] += (areas * rng.lognormal(-1.2, 0.8, len(areas)))[lit, None]
