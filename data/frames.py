"""Training samples for a net that sees two scales: a crop, a small copy of the frame around it, and its place there."""

import random
from collections.abc import Callable
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import DTypeLike

from unmurk.images import to_tensor
from unmurk.images.arrays import Pixels, white_of

from .pairs import Loaded
from .samples import SampleOptions, as_tensors, degraded_further, mirrored_out, random_window

if TYPE_CHECKING:
    from torch import Tensor

CACHE_BYTES = 2**30
"""For each set, in each process that loads it."""

Images = dict[str, Pixels]


class Framer:
    """Every sample reads a whole image, so they are kept in memory, already scaled by the least `shrink`."""

    def __init__(self, options: SampleOptions, side: int) -> None:
        self.options, self.side = options, side
        self._cache: dict[int, Loaded] = {}
        self._room = CACHE_BYTES

    def frame(self, index: int, load: Callable[[], Loaded]) -> Loaded:
        """The image that `load` gives for `index`, cut to a random frame and scaled down by a random `shrink`."""
        least = self.options.shrink[0]
        whole = self._cache.get(index)
        if whole is None:
            whole = load()
            packed = {side: np.ascontiguousarray(image) for side, image in whole.images.items()}
            whole = whole._replace(images=self._scaled(packed, least))
            self._room -= sum(image.nbytes for image in whole.images.values())
            if self._room > 0:
                self._cache[index] = whole
        height, width = _size(whole.images)
        share = max(random.uniform(*self.options.frame_share), self._least_share(whole.images))
        rows, columns = (_random_span(size, round(size * share)) for size in (height, width))
        cut = {side: image[rows, columns] for side, image in whole.images.items()}
        return whole._replace(images=self._scaled(cut, self.options.draw_shrink() / least))

    def tensors(self, images: Images, dtype: DTypeLike) -> dict[str, "Tensor"]:
        """The crops `lq` and `gt`, `lq_frame`, `gt_frame`, and `place`: top, left, bottom and right, from 0 to 1."""
        import torch

        size, flips = self.options.gt_size, self.options.draw_flips()
        images = {side: _flipped(mirrored_out(image, size or 0), *flips) for side, image in images.items()}
        height, width = _size(images)
        rows, columns = random_window(height, width, size or max(height, width))
        crops = degraded_further({side: image[rows, columns] for side, image in images.items()}, self.options)
        return {
            **as_tensors(crops, self.options, dtype),
            **{f"{side}_frame": self._small(image) for side, image in images.items()},
            "place": torch.tensor(
                [rows.start / height, columns.start / width, rows.stop / height, columns.stop / width]
            ),
        }

    def _small(self, image: Pixels) -> "Tensor":
        """In floats: rounding a dark frame would lose what averaging has gained."""
        small = cv2.resize(image.astype(np.float32), (self.side, self.side), interpolation=cv2.INTER_AREA)
        return to_tensor(small / white_of(image.dtype))

    def _least_share(self, images: Images) -> float:
        """Of each side, for a crop still to fit."""
        return min(1, (self.options.gt_size or 1) / min(_size(images)))

    def _scaled(self, images: Images, factor: float) -> Images:
        share = max(1 / factor, self._least_share(images))
        if share >= 1:
            return images
        height, width = (max(1, round(size * share)) for size in _size(images))
        return {
            side: cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA) for side, image in images.items()
        }


def _size(images: Images) -> tuple[int, int]:
    height, width, _ = next(iter(images.values())).shape
    return height, width


def _random_span(size: int, length: int) -> slice:
    start = random.randint(0, size - length)
    return slice(start, start + length)


def _flipped(image: Pixels, mirror: bool, upend: bool, transpose: bool) -> Pixels:
    """By OpenCV: numpy's flips are free, but reading them is many times slower."""
    if mirror or upend:
        image = cv2.flip(image, -1 if mirror and upend else int(mirror))
    return cv2.transpose(image) if transpose else image
