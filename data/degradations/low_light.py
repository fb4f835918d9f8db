"""Underexposure, with the noise of a sensor that caught few photons."""

from typing import Annotated

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import Field
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Range, brightest_channel, draw_log, tint, to_linear, to_srgb, within
from .scene import Frame, resize

DEMOSAIC_TAPS = np.array([0.25, 1, 0.25], np.float32) / np.sqrt(np.float32(1.125))
"""Interpolating the colour mosaic makes neighbours share their noise. These taps keep its variance."""

NEARLY_WHITE = 0.8
GAMMA = 2.2


@DEGRADATIONS.register("low_light")
@dataclass(frozen=True, config=CHECKED)
class LowLight:
    stops: Annotated[Range, within(0, 16)] = (2.5, 6.5)
    """How many times the light is halved."""

    full_well: Annotated[Range, within(10, 1e12)] = (5000, 80000)
    """Electrons in a white pixel. Fewer give more noise, as a smaller sensor or a higher ISO does."""

    read_noise: Annotated[Range, within(0, 1000)] = (1.0, 3.0)
    """Noise that remains in the dark, in electrons."""

    unevenness: Annotated[float, Field(ge=0, le=4)] = 0.4
    """Spread of the light across the photo, in stops."""

    tint: Annotated[float, Field(ge=0, le=1)] = 0.1
    """Spread of the error in white balance, between blue and amber."""

    highlights: Annotated[Range, within(0, 16)] = (0.0, 0.0)
    """Stops by which the photo's white parts were really brighter than white, so that they stay bright, as lamps do."""

    spared: Annotated[Range, within(0, 1)] = (0.0, 0.0)
    """Share of the darkening that white escapes, and paler tones in part, as when a camera exposes for the sky."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        stops = rng.uniform(*self.stops) + self.unevenness * Frame(clean, rng).smooth_noise(rng, 0.7)
        exposure = np.exp2(-stops.clip(min=0))[..., None] * tint(rng, self.tint)
        full_well = draw_log(rng, self.full_well)
        electrons = self._light(clean, rng) * resize(exposure * full_well, clean.shape)
        if any(self.spared):
            lost = resize(1 - np.exp2(-stops.clip(min=0) / GAMMA), clean.shape)
            electrons *= ((1 - rng.uniform(*self.spared) * lost * brightest_channel(clean)) ** -GAMMA)[..., None]
        # Shot noise is Poisson, so its variance is its mean. The Gaussian form is several times quicker to draw.
        spread = np.sqrt(electrons + rng.uniform(*self.read_noise) ** 2)
        grain = cv2.sepFilter2D(rng.standard_normal(clean.shape, np.float32), -1, DEMOSAIC_TAPS, DEMOSAIC_TAPS)
        return to_srgb(np.divide(electrons + spread * grain, full_well, dtype=np.float32))

    def _light(self, clean: Image, rng: Generator) -> Image:
        light = to_linear(clean)
        if not any(self.highlights):
            return light
        clipped = ((brightest_channel(clean)[..., None] - NEARLY_WHITE) / (1 - NEARLY_WHITE)).clip(0, 1)
        return light * np.exp2(rng.uniform(*self.highlights) * clipped**2)
