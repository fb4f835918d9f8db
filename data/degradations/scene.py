"""Invented geometry for a photo that comes with none: smooth random fields, and a depth map."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from .base import Image, Plane

SKETCH_SIDE = 160
"""Smooth maps are worked out on a copy this small, and then enlarged."""


def resize(array: Image, shape: tuple[int, ...]) -> Image:
    """To `shape[:2]`: averaged when it shrinks, interpolated when it grows."""
    method = cv2.INTER_AREA if shape[0] < array.shape[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(array, (shape[1], shape[0]), interpolation=method), np.float32)


def sketch_of(image: Image) -> Image:
    step = max(2, -(-max(image.shape[:2]) // SKETCH_SIDE))
    return resize(image, (-(-image.shape[0] // step), -(-image.shape[1] // step)))


class Frame:
    """Where the pixels of a sketch lie in a whole photo, whose sides run from 0 to 1.

    An image that is smaller than photos usually are counts as a crop from a random place. Without that, every training
    crop would span foreground to horizon, and the net would never see the even haze of one part of a scene.
    With `whole`, the image is a whole photo however small.
    """

    def __init__(self, image: Image, rng: Generator, whole: bool = False) -> None:
        self.sketch = sketch_of(image)
        photo_side = 1 if whole else rng.uniform(300, 600)
        shares = [min(1, side / photo_side) for side in image.shape[:2]]
        rows, columns = (
            rng.uniform(0, 1 - share) + share * np.linspace(0, 1, count, dtype=np.float32)
            for share, count in zip(shares, self.sketch.shape, strict=False)
        )
        self.x, self.y = np.meshgrid(columns, rows)

    def smooth_noise(self, rng: Generator, cycles: float) -> Plane:
        """A field of mean 0 and variance 1 that swings about `cycles` times across the photo."""
        count = 12
        down, across = rng.normal(0, 2 * np.pi * cycles / np.sqrt(2), (2, count))
        along_y = np.exp(1j * (np.outer(self.y[:, 0], down) + rng.uniform(0, 2 * np.pi, count)))
        along_x = np.exp(1j * np.outer(across, self.x[0]))
        return ((along_y @ along_x).real * np.sqrt(2 / count)).astype(np.float32)


def invent_depth(image: Image, frame: Frame, rng: Generator) -> Plane:
    """Depth from 0 (near) to 1 (far), at the image's size. It steps at the photo's edges, as real depth does.

    The ground recedes toward a horizon, the sides close in as in a street, and what looks like blue sky is far.
    """
    horizon, middle = rng.uniform(0.25, 0.65), rng.uniform(0.2, 0.8)
    ground = np.logaddexp(0, 12 * (frame.y - horizon) / (1 - horizon)) / 12
    walls = rng.uniform(0, 1.8) * (frame.y + 0.3) * np.abs(frame.x - middle)
    depth = np.exp(-3 * np.hypot(ground, walls) + 0.2 * frame.smooth_noise(rng, 1.2)).clip(0, 1)
    depth = 0.3 * depth + 0.7 * _flatten_regions(depth, frame.sketch, rng)
    red, _, blue = frame.sketch.transpose(2, 0, 1)
    sky = (8 * (blue - red)).clip(0, 1) * (4 * (blue - 0.4)).clip(0, 1) * (4 * (0.75 - frame.y)).clip(0, 1)
    return _enlarge_along_edges(depth + 0.8 * sky * (1 - depth), frame.sketch, image).clip(0, 1)


def _flatten_regions(depth: Plane, sketch: Image, rng: Generator) -> Plane:
    """Bring depth toward one value within each patch of like colour, so that objects stand out from what is behind.

    This is a bilateral filter through a few dozen sample pixels: each pixel takes the depth of the samples that it
    resembles in colour and place.
    """
    height, width = depth.shape
    place = np.indices(depth.shape, np.float32).transpose(1, 2, 0) / max(height, width)
    features = np.dstack([cv2.blur(sketch, (3, 3)) / 0.2, place / 0.22]).reshape(-1, 5)
    samples = rng.integers(0, depth.size, 32)
    likeness = features[samples] @ features.T - 0.5 * np.square(features[samples]).sum(1, keepdims=True)
    weights = np.exp((likeness - likeness.max(0)).clip(min=-30))
    return (depth.ravel()[samples] @ weights / weights.sum(0)).reshape(depth.shape)


def _enlarge_along_edges(depth: Plane, sketch: Image, image: Image) -> Plane:
    """The guided filter of He, Sun and Tang: locally, depth is made a linear function of the photo's brightness."""

    def local_mean(plane: ArrayLike) -> Plane:
        return np.asarray(cv2.blur(np.asarray(plane), (5, 5)), np.float32)

    guide = cv2.cvtColor(sketch, cv2.COLOR_RGB2GRAY)
    mean_guide, mean_depth = local_mean(guide), local_mean(depth)
    slope = (local_mean(guide * depth) - mean_guide * mean_depth) / (local_mean(guide * guide) - mean_guide**2 + 1e-3)
    offset = mean_depth - slope * mean_guide
    large_slope, large_offset = (resize(local_mean(plane), image.shape) for plane in (slope, offset))
    return np.asarray(large_slope * cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) + large_offset, np.float32)


def scatter_points(
    shape: tuple[int, ...], per_megapixel: float, margin: float, rng: Generator
) -> NDArray[np.complex128]:
    """Random positions x + iy. They reach `margin` past the borders, so that borders cut through things."""
    height, width = shape[0] + 2 * margin, shape[1] + 2 * margin
    count = rng.poisson(per_megapixel * height * width / 1e6)
    return rng.uniform(0, width, count) - margin + 1j * (rng.uniform(0, height, count) - margin)
