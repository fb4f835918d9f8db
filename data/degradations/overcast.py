"""A pale sky painted over the top of a photo.

It makes clean photos for a dehazer. One that has seen few skies takes any flat, bright region for a dark scene behind
thick haze, and turns a real sky to dusk.
"""

from typing import Annotated

import cv2
import numpy as np
from numpy.random import Generator
from pydantic.dataclasses import dataclass

from unmurk.registry import DEGRADATIONS

from .base import CHECKED, Image, Plane, Range, tint, within
from .haze import scatter
from .scene import Frame, resize


@DEGRADATIONS.register("overcast")
@dataclass(frozen=True, config=CHECKED)
class Overcast:
    share: Annotated[Range, within(0, 1)] = (0.2, 0.55)
    """Of the photo's height, on average."""

    brightness: Annotated[Range, within(0, 1)] = (0.75, 0.98)

    def __call__(self, clean: Image, rng: Generator) -> Image:
        frame = Frame(clean, rng)
        level = rng.uniform(*self.brightness) * (1 + 0.015 * frame.smooth_noise(rng, 0.7))
        sky = resize(level.clip(0, 1)[..., None] * tint(rng, 0.025), clean.shape)
        above = resize(_above_skyline(frame, rng.uniform(*self.share), rng), clean.shape)
        return scatter(clean, sky, 1 - above)


def _above_skyline(frame: Frame, share: float, rng: Generator) -> Plane:
    """1 in the sky and 0 below: hills with ragged crowns, and a few buildings."""
    crowns = rng.uniform(0, 0.05) * (frame.smooth_noise(rng, 6) + 0.6 * frame.smooth_noise(rng, 20))
    skyline = share + 0.12 * frame.smooth_noise(rng, 0.8)[0] + crowns
    for _ in range(rng.integers(4)):
        building = np.abs(frame.x - rng.random()) < rng.uniform(0.01, 0.12)
        skyline = np.where(building, np.minimum(skyline, share - rng.uniform(0, 0.35)), skyline)
    return np.asarray(cv2.GaussianBlur((frame.y < skyline).astype(np.float32), (0, 0), 0.5), np.float32)
