"""Changes that make other clean photos, of kinds that collections lack. They suit `SyntheticDataset`'s `before`."""

from typing import Annotated

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import Field
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Plane, Range, brightest_channel, tint, within
from .haze import LAMP_COLOURS, lamp_light, scatter
from .scene import Frame, resize


@DEGRADATIONS.register("graded", gives_way=True)
@dataclass(frozen=True, config=CHECKED)
class Graded:
    """True blacks, and enough light. From misty or dim targets, a net learns to leave mist and gloom be."""

    black: Annotated[float, Field(ge=0, le=0.5)] = 0.005
    """Share of the values that become black."""

    least_mean: Annotated[Range, within(0, 0.9)] = (0.0, 0.0)
    """A darker photo has its shadows lifted to about this mean."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        veil = min(float(np.quantile(clean[::2, ::2], self.black)), 0.15)
        scene = ((clean - veil) / (1 - veil)).clip(min=0)
        mean, wanted = max(float(scene.mean()), 0.05), rng.uniform(*self.least_mean)
        gain = max(1, wanted * (1 - mean) / (mean * (1 - wanted)))
        return scene * (gain / (1 + (gain - 1) * brightest_channel(scene)))[..., None]


@DEGRADATIONS.register("overcast")
@dataclass(frozen=True, config=CHECKED)
class Overcast:
    """A pale sky over the top. A dehazer that has seen few skies takes them for thick haze, and turns them to dusk."""

    share: Annotated[Range, within(0, 1)] = (0.2, 0.55)
    """Of the photo's height, on average."""

    brightness: Annotated[Range, within(0, 1)] = (0.75, 0.98)

    def __call__(self, clean: Image, rng: Generator) -> Image:
        frame = Frame(clean, rng)
        level = rng.uniform(*self.brightness) * (1 + 0.015 * frame.smooth_noise(rng, 0.7))
        sky = resize(level.clip(0, 1)[..., None] * tint(rng, 0.025), clean.shape)
        above = resize(_above_skyline(frame, rng.uniform(*self.share), rng), clean.shape)
        return scatter(clean, sky, 1 - above)


@DEGRADATIONS.register("nightfall", gives_way=True)
@dataclass(frozen=True, config=CHECKED)
class Nightfall:
    """The whole photo as a well-exposed night scene: coloured light in pools, small lamps, and often a black sky."""

    sky: Annotated[Range, within(0, 1)] = (0.0, 0.6)
    """The sky's share of the photo's height, on average."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        frame = Frame(clean, rng, whole=True)
        colour = np.asarray(rng.choice(LAMP_COLOURS) ** rng.uniform(0, 1.8))
        pools, _ = lamp_light(frame, colour, rng)
        ambient = rng.uniform(0.25, 0.8) * colour
        scene = clean ** rng.uniform(1, 1.5) * resize(ambient + (1 - ambient) * pools, clean.shape)
        glow = 0.3 * rng.random() ** 3 * colour * np.exp(0.3 * frame.smooth_noise(rng, 0.6))[..., None]
        above = resize(_above_skyline(frame, rng.uniform(*self.sky), rng), clean.shape)
        scene = scatter(scene, resize(glow, clean.shape), 1 - above)
        return 1 - (1 - scene) * np.exp(-_bulbs(above, colour, rng))  # adds light, and never passes white


def _bulbs(sky: Plane, street_colour: Image, rng: Generator) -> Image:
    """Lamps and lit windows below the `sky`, each with a halo."""
    height, width = sky.shape
    light = np.zeros((height, width, 3), np.float32)
    for _ in range(int(40 * rng.random() ** 2) + 1):
        x, y = rng.integers(width), rng.integers(height)
        colour = street_colour if rng.random() < 0.6 else rng.choice(LAMP_COLOURS) ** rng.uniform(0, 3)
        half = (0.04 * max(height, width) * rng.random() ** 4 * rng.random(2)).astype(int)
        if sky[y, x] < 0.5 or rng.random() < 0.1:
            light[max(0, y - half[0]) : y + half[0] + 1, max(0, x - half[1]) : x + half[1] + 1] = colour * rng.uniform(
                1, 8
            )
    return np.asarray(cv2.GaussianBlur(light, (3, 3), 0) + 0.3 * cv2.stackBlur(light, (15, 15)), np.float32).clip(min=0)


@DEGRADATIONS.register("blank", gives_way=True)
@dataclass(frozen=True, config=CHECKED)
class Blank:
    """One of the photo's colours over all of it, evenly or shaded, as on a wall or in a clear sky."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        colour = clean[rng.integers(clean.shape[0]), rng.integers(clean.shape[1])]
        shading = 1 + max(0, rng.uniform(-0.1, 0.1)) * Frame(clean, rng, whole=True).smooth_noise(rng, 0.5)
        return resize(shading[..., None] * colour, clean.shape).clip(0, 1)


def _above_skyline(frame: Frame, share: float, rng: Generator) -> Plane:
    """1 in the sky and 0 below: hills with ragged crowns, and a few buildings."""
    crowns = rng.uniform(0, 0.05) * (frame.smooth_noise(rng, 6) + 0.6 * frame.smooth_noise(rng, 20))
    skyline = share + 0.12 * frame.smooth_noise(rng, 0.8)[0] + crowns
    for _ in range(rng.integers(4)):
        building = np.abs(frame.x - rng.random()) < rng.uniform(0.01, 0.12)
        skyline = np.where(building, np.minimum(skyline, share - rng.uniform(0, 0.35)), skyline)
    return np.asarray(cv2.GaussianBlur((frame.y < skyline).astype(np.float32), (0, 0), 0.5), np.float32)
