"""What a camera adds to any photo: grain, and the losses of JPEG."""

from typing import Annotated

import cv2
import numpy as np
from numpy.random import Generator
from pydantic.dataclasses import dataclass

from unmurk.discovery.registry import DEGRADATIONS

from .base import CHECKED, Image, Range, within


@DEGRADATIONS.register("noise", gives_way=True)
@dataclass(frozen=True, config=CHECKED)
class Noise:
    """Gaussian noise, alike at every brightness. `low_light` has a sensor's."""

    levels: Annotated[Range, within(0, 255)] = (8, 30)
    """Its standard deviation, in 8-bit levels."""

    def __call__(self, clean: Image, rng: Generator) -> Image:
        return (clean + rng.uniform(*self.levels) / 255 * rng.standard_normal(clean.shape, np.float32)).clip(0, 1)


@DEGRADATIONS.register("jpeg", gives_way=True)
@dataclass(frozen=True, config=CHECKED)
class Jpeg:
    quality: Annotated[Range, within(1, 100)] = (10, 40)

    def __call__(self, clean: Image, rng: Generator) -> Image:
        pixels = (clean[..., ::-1] * 255).round().astype(np.uint8)
        _, content = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, round(rng.uniform(*self.quality))])
        return np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR_RGB), np.float32) / np.float32(255)
