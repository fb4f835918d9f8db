"""What the built-in degradations share: checked arguments that are ranges, and the sRGB curve."""

from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, ConfigDict

type Image = NDArray[np.float32]
"""(H, W, 3), RGB."""

type Plane = NDArray[np.float32]
"""(H, W)."""

CHECKED = ConfigDict(extra="forbid", allow_inf_nan=False)


def _as_pair(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return value, value
    if len(value) != 2:
        raise ValueError("give one number, or a range as [low, high]")
    return value


Range = Annotated[tuple[float, float], BeforeValidator(_as_pair, json_schema_input_type=float | tuple[float, float])]
"""Each image draws a value from [low, high]. One number fixes it."""


def within(lowest: float, highest: float) -> AfterValidator:
    """The limits of a `Range`."""

    def check(pair: Range) -> Range:
        if not lowest <= pair[0] <= pair[1] <= highest:
            raise ValueError(f"give a number or a range [low, high], between {lowest:g} and {highest:g}")
        return pair

    return AfterValidator(check)


def draw_log(rng: Generator, bounds: Range) -> float:
    """A draw whose logarithm is uniform, for amounts that the eye judges by ratio."""
    return float(np.exp(rng.uniform(*np.log(bounds))))


def to_linear(image: Image) -> Image:
    """Undo the sRGB curve. Lenses and sensors add up light, not stored values."""
    return np.where(image > 0.04045, ((image + 0.055) / 1.055) ** 2.4, image / 12.92)


def to_srgb(light: Image) -> Image:
    light = light.clip(0, 1)
    return np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light).clip(0, 1)


def tint(rng: Generator, amount: float) -> Image:
    """Gains for R, G and B, at most 1. Colours of light lie mostly between blue and amber, seldom toward green."""
    warmth, green = rng.normal(0, amount), rng.normal(0, amount / 5)
    gains = np.exp([warmth, green + warmth / 4, -warmth], dtype=np.float32)
    return gains / gains.max()


def brightest_channel(image: Image) -> Plane:
    """`image.max(2)`, which numpy takes many times as long over."""
    return np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])
