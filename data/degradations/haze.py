"""Haze by day and by night, after the atmospheric scattering model: I = J·t + A·(1 − t), with t = exp(−β·depth)."""

from typing import Annotated

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import Field
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Plane, Range, draw_log, tint, within
from .scene import Frame, invent_depth, resize

LAMP_COLOURS = np.array(
    [
        (1.0, 0.55, 0.16),  # sodium
        (1.0, 0.72, 0.38),  # tungsten
        (1.0, 0.88, 0.66),  # warm LED
        (0.80, 0.90, 1.0),  # cool LED
        (0.84, 1.0, 0.92),  # mercury
    ],
    np.float32,
)


def transmission(clean: Image, frame: Frame, density: float, rng: Generator) -> Plane:
    """The share of each pixel's light that reaches the camera. Even the foreground is some way off."""
    nearest = 0.3 * rng.random() ** 2
    return np.exp(-density * (nearest + (1 - nearest) * invent_depth(clean, frame, rng)))


def scatter(scene: Image, airlight: Image, transmitted: Plane) -> Image:
    return (airlight + transmitted[..., None] * (scene - airlight)).clip(0, 1)


def veiled(clean: Image, density: float, rng: Generator) -> Image:
    """Behind the grey haze of distant rain or snow."""
    return Haze((density, density), (0.55, 0.9), 0.02)(clean, rng) if density else clean


@DEGRADATIONS.register("haze")
@dataclass(frozen=True, config=CHECKED)
class Haze:
    density: Annotated[Range, within(0, 20)] = (1.0, 4.0)
    """β: the farthest parts keep exp(−density) of their contrast."""

    airlight: Annotated[Range, within(0, 1)] = (0.68, 0.98)
    """Brightness of the haze."""

    tint: Annotated[float, Field(ge=0, le=1)] = 0.04
    """Spread of the haze's colour between blue and amber. At 0 it is grey."""

    glare: Annotated[Range, within(0, 1)] = (0.0, 0.0)
    """Share of its brightness that the haze loses away from one spot, turning bluer, as it does away from the sun."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        frame = Frame(clean, rng)
        transmitted = transmission(clean, frame, rng.uniform(*self.density), rng)
        level = rng.uniform(*self.airlight) * (1 + 0.02 * frame.smooth_noise(rng, 0.6))
        airlight = level.clip(0, 1)[..., None] * tint(rng, self.tint)
        if any(self.glare):
            airlight = airlight * _fall_off(frame, rng.uniform(*self.glare), rng)
        return scatter(clean, resize(airlight, clean.shape), transmitted)


def _fall_off(frame: Frame, amount: float, rng: Generator) -> Image:
    """Gains for R, G and B that sink from 1 at a spot in the sky toward 1 − `amount`. Blue sinks least."""
    distance = np.hypot(frame.x - rng.uniform(0.1, 0.9), frame.y - rng.uniform(-0.1, 0.4)) / rng.uniform(0.4, 0.9)
    colour = 1 - rng.uniform(0, 0.4) * np.array([0, 0.4, 1], np.float32)
    return np.asarray(1 + amount * np.expm1(-(distance**2))[..., None] * colour, np.float32)


@DEGRADATIONS.register("varied_haze", gives_way=True)
@dataclass(frozen=True, config=CHECKED)
class VariedHaze:
    """Haze of many kinds over a whole photo, from a thin veil to fog, outdoors or in a room.

    It is even, patchy or deepens with distance. It is lit by the sky or by the scene's own light, and mixes with
    stored values, as simulators do, or with light, as air does.
    """

    density: Annotated[Range, within(0.01, 20)] = (0.15, 2.2)
    """β at the scene's mean depth, drawn uniformly in its logarithm."""

    outdoors: Annotated[float, Field(ge=0, le=1)] = 0.5
    """Share of the photos whose haze is lit by the sky. Elsewhere it takes the scene's brightness and colour."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        frame, outdoors = Frame(clean, rng, whole=True), rng.random() < self.outdoors
        depth = resize(np.exp(rng.uniform(0, 0.3) * frame.smooth_noise(rng, rng.uniform(0.3, 1))), clean.shape)
        if rng.random() < (0.7 if outdoors else 0.3):
            nearest = 0.7 * rng.random() ** 2
            depth = depth * (nearest + (1 - nearest) * invent_depth(clean, frame, rng))
        transmitted = np.exp(-draw_log(rng, self.density) * depth / depth.mean())
        airlight = _skylight(frame, rng) if outdoors else _room_light(frame, rng)
        gamma = 1 if rng.random() < 0.5 else rng.uniform(1, 2.2)
        hazy = scatter(clean**gamma, resize(airlight.clip(0, 1) ** gamma, clean.shape), transmitted) ** (1 / gamma)
        return hazy.astype(np.float32)


def _skylight(frame: Frame, rng: Generator) -> Image:
    colour = (1 - 0.4 * rng.random() ** 1.5) * tint(rng, 0.12 * rng.random() ** 2)
    return colour * _fall_off(frame, 0.35 * rng.random() ** 3, rng)


def _room_light(frame: Frame, rng: Generator) -> Image:
    """Like the room's nearest parts in brightness and colour, and bluer toward a window."""
    mean = frame.sketch.mean((0, 1)) + 0.05
    nearby = resize(resize(frame.sketch, (3, 3)) + 0.05, frame.sketch.shape) / mean
    glow = frame.smooth_noise(rng, 0.4)[..., None]
    blueness = rng.normal(0.03, 0.05) + rng.normal(0.01, 0.02) * glow
    light = nearby ** rng.uniform(0, 0.5) * np.exp(rng.uniform(0, 0.12) * glow + blueness * np.array([-1, 0, 1]))
    colour = (mean / mean.mean()) ** rng.uniform(0.2, 1)
    return np.asarray(light * colour * (0.7 * mean.mean() + rng.uniform(0.05, 0.35)), np.float32)


@DEGRADATIONS.register("night_haze")
@dataclass(frozen=True, config=CHECKED)
class NightHaze:
    """Coloured lamps light both the scene and the haze, unevenly, and the photo's own highlights glow."""

    density: Annotated[Range, within(0, 20)] = (0.8, 2.5)
    """As for `haze`."""

    ambient: Annotated[Range, within(0, 1)] = (0.15, 0.4)
    """Light on the scene far from any lamp. Use 1 for photos that were taken at night."""

    glow: Annotated[Range, within(0, 4)] = (0.4, 1.0)
    """Strength of the halos around lamps and highlights."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        frame = Frame(clean, rng)
        transmitted = transmission(clean, frame, rng.uniform(*self.density), rng)
        street_colour = np.asarray(rng.choice(LAMP_COLOURS))
        pools, halos = lamp_light(frame, street_colour, rng)
        ambient = rng.uniform(*self.ambient)
        illumination = ambient + (1 - ambient) * pools
        airlight = rng.uniform(0.06, 0.2) * street_colour + 0.5 * pools
        hazy = scatter(clean * resize(illumination, clean.shape), resize(airlight, clean.shape), transmitted)
        glow = rng.uniform(*self.glow) * (halos + _bloom(frame.sketch * illumination))
        return 1 - (1 - hazy) * resize(np.exp(-glow), clean.shape)  # adds light, and never passes white


def lamp_light(frame: Frame, street_colour: Image, rng: Generator) -> tuple[Image, Image]:
    """The light that a few lamps throw on the scene, in [0, 1], and their halos in the air."""
    pools, halos = np.zeros((2, *frame.sketch.shape), np.float32)
    for _ in range(rng.integers(2, 6)):
        colour = street_colour if rng.random() < 0.7 else rng.choice(LAMP_COLOURS)
        across, down = frame.x - rng.uniform(0, 1), frame.y - rng.uniform(-0.1, 0.45)
        reach = rng.uniform(0.12, 0.3)
        pools += ((1 + (across**2 + (down - reach) ** 2 / 2) / reach**2) ** -1.5)[..., None] * colour
        halos += (1.5 / (1 + (across**2 + down**2) / (reach / 5) ** 2))[..., None] * colour
    return 1 - np.exp(-pools), halos


def _bloom(scene: Image) -> Image:
    """Light that the haze spreads around the brightest things."""
    highlights = scene * (scene.max(2, keepdims=True) ** 4)
    return np.asarray(cv2.GaussianBlur(highlights, (0, 0), 2) + 2 * cv2.stackBlur(highlights, (41, 41)), np.float32)
