"""Spatial means that can turn local at inference (TLC: Chu et al., ECCV 2022).

A net trained on crops has only seen the statistics of a crop. On a large image, a mean over a crop-sized window
around each pixel is closer to that than the mean over the frame.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


class _Window(threading.local):
    fraction: tuple[float, float] | None = None


_window = _Window()


@contextmanager
def local_statistics(height_fraction: float, width_fraction: float) -> Iterator[None]:
    """Make `spatial_mean` use a window of this share of the frame, which holds at every level of a U-Net."""
    before, _window.fraction = _window.fraction, (height_fraction, width_fraction)
    try:
        yield
    finally:
        _window.fraction = before


def spatial_mean(x: Tensor, axes: tuple[int, ...] = (2, 3)) -> Tensor:
    """The mean of (N, C, H, W) over `axes`, shaped to broadcast against `x`."""
    if _window.fraction is None:
        # On a channels-last tensor, torch reduces one axis ten times faster through this view.
        return x.movedim(1, 3).mean([axis - 1 for axis in axes], keepdim=True).movedim(3, 1)
    pixels = x.permute(0, 2, 3, 1)  # so that the result is channels-last, as the nets' tensors are
    for axis in axes:
        pixels = _sliding_mean(pixels, axis - 1, max(1, round(x.shape[axis] * _window.fraction[axis - 2])))
    return pixels.permute(0, 3, 1, 2)


def _sliding_mean(x: Tensor, axis: int, window: int) -> Tensor:
    """Windows are centred on each position, and shifted to stay inside the frame."""
    size = x.shape[axis]
    if window >= size:
        return x.mean(axis, keepdim=True)
    # Each window's sum is the one before it, plus the value that enters, less the value that leaves.
    first = x.narrow(axis, 0, window).sum(axis, keepdim=True, dtype=torch.float32)
    steps = x.narrow(axis, window, size - window).float() - x.narrow(axis, 0, size - window)
    means = torch.cat([first, steps.cumsum_(axis).add_(first)], axis).div_(window).to(x.dtype)
    del steps
    return means.index_select(axis, (torch.arange(size, device=x.device) - window // 2).clamp(0, size - window))
