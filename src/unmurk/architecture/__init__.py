"""What an architecture declares, and running it at any image size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Traits:
    """What an architecture needs from its callers. It declares them as the attribute `traits`."""

    size_multiple: int = 1
    """Callers pad height and width to a multiple of this, and crop the result."""

    half_precision: bool = False
    """The output under autocast is as good as in float32."""

    bytes_per_pixel: int = 4096
    """Peak memory of float32 inference, which decides when an image is cut into tiles."""

    frame_side: int | None = None
    """Training calls `net(crop, frame, place)`, with a square copy of the whole frame, and gets both restored."""

    piecewise: bool = False
    """The net has UnmurkNet's methods `tones` and `pieces`, so it takes an image of any size without tiles."""


type Piece = tuple[slice, slice, Tensor]
"""Rows, columns, and the (N, 3, rows, columns) result there."""


def traits_of(net: nn.Module) -> Traits:
    return getattr(net, "traits", Traits())


def as_fractions(images: Tensor) -> Tensor:
    """Unsigned integers as float32 in [0, 1]. Floats stay as they are."""
    if images.is_floating_point():
        return images
    return images.to(torch.float32, memory_format=torch.contiguous_format).div_(torch.iinfo(images.dtype).max)


def pad_to_multiple(image: Tensor, multiple: int) -> Tensor:
    """Reflect the bottom and right edges of (N, C, H, W). Unlike `F.pad`, this takes images smaller than the pad."""
    for axis in (2, 3):
        size = image.shape[axis]
        if multiple == 1 or (not torch.compiler.is_exporting() and size % multiple == 0):
            continue
        position = torch.arange((size + multiple - 1) // multiple * multiple, device=image.device)
        period = position.new_full((1,), 2 * size - 2).clamp(min=1)
        position = position % period
        image = image.index_select(axis, torch.minimum(position, period - position))
    return image


def run_scales(net: Any, image: Tensor, multiple: int = 1) -> Tensor | list[Tensor]:
    """Run `net` on (N, C, H, W) of any size, padding to the multiple that it declares. It may give a list of scales."""
    padded = pad_to_multiple(image, math.lcm(traits_of(net).size_multiple, multiple))
    output = net(padded)
    if padded is image:
        return output

    def cropped(one: Tensor) -> Tensor:
        # Super-resolution nets enlarge, and coarse scales shrink.
        height, width = (
            (image.shape[axis] * one.shape[axis] + padded.shape[axis] - 1) // padded.shape[axis] for axis in (2, 3)
        )
        return one[:, :, :height, :width]

    return cropped(output) if isinstance(output, Tensor) else [cropped(one) for one in output]


def run_padded(net: Any, image: Tensor, multiple: int = 1) -> Tensor:
    """The restored image alone."""
    return full_size(run_scales(net, image, multiple))


def full_size(output: Tensor | Sequence[Tensor]) -> Tensor:
    """Of several outputs the largest, and among equals the last, which a net of several stages has refined most."""
    if isinstance(output, Tensor):
        return output
    largest = output[0]
    for one in output[1:]:
        largest = one if one.shape[3] >= largest.shape[3] else largest
    return largest
