"""Fine things that a net could take for rain or snow, and must learn to keep."""

import string

import cv2
import numpy as np
from numpy.random import Generator
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Plane
from .kernels import convolve, disc_kernel
from .scene import scatter_points


@DEGRADATIONS.register("patterned", gives_way=True)
@dataclass(frozen=True, config=CHECKED)
class Patterned:
    """Text, a fence, a checkerboard, stars or the comb of interlaced video, on the photo or on a plain ground."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        kind = str(rng.choice(["text", "fence", "checks", "stars", "comb"]))
        if kind == "comb":
            combed = clean.copy()
            combed[::2] = np.roll(clean[::2], rng.integers(2, 20), 1)
            return combed
        if kind == "stars":
            sky = rng.uniform(0, 0.15) * (clean.mean((0, 1)) + 0.5 * rng.random())
            return (sky + _stars(clean.shape, rng)[..., None]).clip(0, 1).astype(np.float32)
        ink = _colour(rng)
        ground = clean if rng.random() < 0.5 else 1 - ink if rng.random() < 0.5 else _colour(rng)
        marks = {"text": _text, "fence": _fence, "checks": _checks}[kind](clean.shape, rng)
        return ground + marks[..., None] * (ink - ground)


def _colour(rng: Generator) -> Image:
    """Often black or white."""
    return np.float32(rng.uniform(-0.5, 1.5) + rng.normal(0, 0.3 * rng.random() ** 2, 3)).clip(0, 1)


def _text(shape: tuple[int, ...], rng: Generator) -> Plane:
    page = np.zeros(shape[:2], np.uint8)
    scale, font = 0.3 * 5 ** rng.random(), int(rng.integers(8))
    for baseline in range(rng.integers(20), shape[0], int(scale * rng.uniform(30, 70))):
        line = "".join(rng.choice(list(string.ascii_letters + string.digits + 12 * " " + ".,:-"), shape[1] // 4 + 1))
        cv2.putText(page, line, (-int(rng.integers(20)), baseline), font, scale, 255, 1 + int(scale), cv2.LINE_AA)
    return np.divide(page, 255, dtype=np.float32)


def _fence(shape: tuple[int, ...], rng: Generator) -> Plane:
    """Bars, or a mesh of two sets of them."""
    rows, columns = np.indices(shape[:2], np.float32)
    gap, angle = 3 * 12 ** rng.random(), rng.choice([0, np.pi / 4, np.pi / 2, rng.uniform(0, np.pi)])
    width = rng.uniform(0.7, max(1, gap / 5))
    turns = [angle, angle + np.pi / 2][: rng.integers(1, 3)]
    offsets = [np.abs((columns * np.cos(turn) + rows * np.sin(turn)) % gap - gap / 2) for turn in turns]
    return (width / 2 + 0.5 - np.min(offsets, 0)).clip(0, 1).astype(np.float32)


def _checks(shape: tuple[int, ...], rng: Generator) -> Plane:
    """A checkerboard, or stripes when one side of a cell has no end."""
    side = int(8 ** rng.random() ** 2)
    rows, columns = np.indices(shape[:2]) // side + rng.integers(2, size=(2, 1, 1))
    return ([rows + columns, rows + columns, rows, columns][rng.integers(4)] % 2).astype(np.float32)


def _stars(shape: tuple[int, ...], rng: Generator) -> Plane:
    sky = np.zeros(shape[:2], np.float32)
    places = scatter_points(shape, 300 * 50 ** rng.random(), 0, rng)
    sky[places.imag.astype(int), places.real.astype(int)] = rng.lognormal(-0.5, 1, len(places))
    return convolve(sky, disc_kernel(rng.uniform(0.5, 1.4)))
