"""Camera shake and missed focus. Both blur light rather than stored values, so highlights spread as in a photo."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Range, to_linear, to_srgb, within
from .kernels import convolve, disc_kernel, path_kernel
from .scene import Frame, invent_depth

FOCUS_STEPS = 4
"""Defocus is computed at this many radii, and blended between them."""


@DEGRADATIONS.register("motion_blur")
@dataclass(frozen=True, config=CHECKED)
class MotionBlur:
    length: Annotated[Range, within(0, 500)] = (5, 30)
    """Length of the camera's path, in pixels."""

    shake: Annotated[Range, within(0, 10)] = (0.2, 2.5)
    """How far the path's heading wanders, in radians. At 0 it is a straight line at a steady speed."""

    halting: Annotated[Range, within(0, 3)] = (0, 0)
    """How unevenly the path is lit. A hand pauses and jerks, which leaves sharp ghosts joined by a faint smear."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        length, shake = rng.uniform(*self.length), rng.uniform(*self.shake)
        count = 8 + int(4 * length)
        turning, hurrying = rng.normal(0, shake / np.sqrt(count), (2, count)).cumsum(1)
        speed = np.exp(hurrying / 3)
        steps = length * speed / speed.sum() * np.exp(1j * (rng.uniform(0, 2 * np.pi) + turning))
        pace = np.cos(np.linspace(0, 1, count)[:, None] * rng.uniform(3, 16, 3) + rng.uniform(0, 2 * np.pi, 3)).sum(1)
        kernel = path_kernel(steps.cumsum(), np.exp(rng.uniform(*self.halting) * pace))
        return to_srgb(convolve(to_linear(clean), kernel))


@DEGRADATIONS.register("missed_focus", gives_way=True)
@dataclass(frozen=True, config=CHECKED)
class MissedFocus:
    """Nothing is in focus. Lenses are not perfect, so the disc has a soft rim."""

    radius: Annotated[Range, within(0, 200)] = (1.5, 5)
    """Of the disc, in pixels."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        radius = rng.uniform(*self.radius)
        disc, rim = disc_kernel(radius), disc_kernel(radius * rng.uniform(0, 0.6))
        return to_srgb(convolve(to_linear(clean), convolve(np.pad(disc, len(rim)), rim)))


@DEGRADATIONS.register("defocus_blur")
@dataclass(frozen=True, config=CHECKED)
class DefocusBlur:
    """One depth is in focus, and the disc of blur grows with the distance from it."""

    radius: Annotated[Range, within(0, 200)] = (3, 10)
    """Radius of the disc where the photo is most out of focus, in pixels."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        radius, focus = rng.uniform(*self.radius), rng.uniform(0.1, 0.7)
        distance = np.abs(invent_depth(clean, Frame(clean, rng), rng) - focus) / 0.5
        step = FOCUS_STEPS * distance.clip(max=1)
        light = to_linear(clean)
        blurred = np.zeros_like(light)
        for index in range(int(step.min()), int(np.ceil(step.max())) + 1):
            share = (1 - np.abs(step - index)).clip(min=0)
            blurred += share[..., None] * convolve(light, disc_kernel(radius * index / FOCUS_STEPS))
        return to_srgb(blurred)
