"""Running a net on a small copy of an image, and giving the full image the same change.

Haze mixes a scene with a smooth veil, so locally its removal is a gain and an offset. Both can be fitted on the small
copy and enlarged, as in the fast guided filter (He and Sun, 2015). The detail then comes from the image itself.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unmurk.errors import UnmurkError
from unmurk.images.arrays import Pixels, as_rgb, to_tensor

Forward = Callable[[Tensor], Tensor]
"""(1, 3, H, W) to (1, 3, sH, sW), both on the CPU."""

FIT_WINDOW = 7
NOISE_VARIANCE = 1e-4
"""Where the small copy varies less than this, the gain falls back to 1, so that a flat sky's noise is not amplified."""

BAND_PIXELS = 2**17


def reduce(pixels: Pixels, side: int) -> Tensor:
    """(1, 3, h, w) with about `side`² pixels, or all of them if there are fewer."""
    import cv2

    height, width = pixels.shape[:2]
    factor = min(1, side / math.sqrt(height * width))
    size = max(1, round(width * factor)), max(1, round(height * factor))
    # OpenCV has no float16 resize, and takes any byte order for the machine's.
    pixels = pixels.astype(np.float32 if pixels.dtype.kind == "f" else pixels.dtype.newbyteorder("="), copy=False)
    return to_tensor(as_rgb(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)))[None]


def restore_small_copy(forward: Forward, pixels: Pixels, side: int) -> Tensor:
    """The net's result for a copy with about `side`² pixels."""
    before = reduce(pixels, side)
    after = forward(before).clamp(0, 1)
    if after.shape != before.shape:
        raise UnmurkError("The modes 'reduced', 'toned' and 'scales' cannot run a net that enlarges")
    return after


def follow_small_copy(pixels: Pixels, after: Tensor, side: int) -> Iterator[Tensor]:
    """Change `pixels` so that their small copy looks like `after`. Yields (1, 3, rows, W) bands from the top."""
    height, width = pixels.shape[:2]
    before = reduce(pixels, side)
    maps = F.interpolate(_gain_and_offsets(before, after), (before.shape[2], width), mode="bilinear")
    # The same interpolation down the image, one band at a time, so that memory stays small.
    last = maps.shape[2] - 1
    places = ((torch.arange(height) + 0.5) * (last + 1) / height - 0.5).clamp(0, last)
    step = max(1, BAND_PIXELS // width)
    for top, place in zip(range(0, height, step), places.split(step), strict=True):
        above = place.long()
        band = maps[:, :, above].lerp_(maps[:, :, (above + 1).clamp(max=last)], place.frac()[:, None])
        yield band[:, 1:].addcmul_(band[:, :1], to_tensor(as_rgb(pixels[top : top + step])))


def _gain_and_offsets(before: Tensor, after: Tensor) -> Tensor:
    """(1, 4, h, w): the least-squares gain around each pixel, and the offsets that then make that pixel exact."""
    counts = _box_sum(torch.ones_like(before[:, :1]))

    def mean(x: Tensor) -> Tensor:
        return _box_sum(x) / counts

    def covariance(x: Tensor) -> Tensor:
        return (mean(before * x) - mean(before) * mean(x)).mean(1, keepdim=True)

    gain = (covariance(after) + NOISE_VARIANCE) / (covariance(before) + NOISE_VARIANCE)
    return torch.cat([gain, after - gain * before], 1)


def _box_sum(x: Tensor) -> Tensor:
    """Over the window around each pixel. OpenCV's is many times as fast as torch's pooling."""
    import cv2

    window = FIT_WINDOW, FIT_WINDOW
    sums = [cv2.boxFilter(plane, -1, window, normalize=False, borderType=cv2.BORDER_CONSTANT) for plane in x[0].numpy()]
    return torch.from_numpy(np.stack(sums))[None]
