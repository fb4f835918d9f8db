"""Running a net on overlapping tiles, without seams or blocks of different brightness.

A net that pools globally gives each tile its own exposure, and blending only softens the steps between them. So the
net first sees the whole image, reduced to fit. That guide sets each tile's tones; the tile supplies the detail.
"""

import math
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from unmurk.images.arrays import Pixels, as_rgb, to_tensor
from unmurk.inference.reduced import Forward, reduce
from unmurk.support.progress import track

ALIGNMENT = 16
"""Tiles start at multiples of this, so that a net's strides fall on the same pixels as in the whole image."""

SMALLEST_TILE = 6 * ALIGNMENT

FLAT = 0.02
"""A tile whose tones vary less than this says little about its contrast, which is then left alone."""


def restore_in_tiles(forward: Forward, pixels: Pixels, tile: int, guide_side: int | None) -> Iterator[Tensor]:
    """Yield the result as (1, 3, rows, sW) bands from the top, holding one row of tiles at a time.

    The guide has about `guide_side`² pixels. With None there is no guide.
    """
    height, width = pixels.shape[:2]
    overlap = overlap_for(tile)
    guide = None if guide_side is None else forward(reduce(pixels, guide_side)).clamp(0, 1)

    def restore(rows: slice, columns: slice) -> Tensor:
        restored = forward(to_tensor(as_rgb(pixels[rows, columns]))[None])
        if guide is None:
            return restored
        return _take_tones(restored, _region(guide, rows, columns, height, width), cell=overlap // 2)

    def restore_row(rows: slice) -> Tensor:
        spans = split(width, tile, overlap)
        return torch.cat(list(_blend((restore(rows, columns) for columns in spans), spans, axis=3)), 3)

    spans = split(height, tile, overlap)
    return _blend(map(restore_row, track(spans, "Rows of tiles")), spans, axis=2)


def overlap_for(tile: int) -> int:
    return max(2, tile // 8 // ALIGNMENT) * ALIGNMENT


def split(size: int, tile: int, overlap: int) -> list[slice]:
    """The fewest spans of at most `tile`, near equal in length, that cover `size` and share `overlap` in pairs."""
    if size <= tile:
        return [slice(0, size)]
    steps = math.ceil((size - overlap) / ALIGNMENT)
    count = math.ceil(steps / ((tile - overlap) // ALIGNMENT))
    starts = [math.ceil(index * steps / count) * ALIGNMENT for index in range(count + 1)]
    return [slice(starts[index], min(size, starts[index + 1] + overlap)) for index in range(count)]


def sees_far(forward: Forward) -> bool:
    """Whether the net's output depends on distant pixels. If not, its tiles already agree and need no guide."""
    strip = torch.rand(1, 3, 32, 256, generator=torch.Generator().manual_seed(0)) / 4
    altered = strip.clone()
    altered[..., 128:] += 0.7
    change = (forward(strip) - forward(altered)).abs()
    return bool(change[..., : change.shape[3] // 8].max() > 1e-4)


def _blend(pieces: Iterable[Tensor], spans: list[slice], axis: int) -> Iterator[Tensor]:
    """Cross-fade consecutive pieces, and yield each stretch once it is final."""
    tail = None
    for index, piece in enumerate(pieces):
        if tail is not None:
            shared = tail.shape[axis]
            # The fade takes the middle half. The quarter at each tile's edge, spoilt by padding, gets no weight.
            fade = (2 * (torch.arange(shared) + 0.5) / shared - 0.5).clamp(0, 1)
            head = piece.narrow(axis, 0, shared)
            head.copy_(tail.lerp(head, fade[:, None] if axis == 2 else fade))
        span = spans[index]
        next_start = spans[index + 1].start if index + 1 < len(spans) else span.stop
        final = (next_start - span.start) * piece.shape[axis] // (span.stop - span.start)
        finished, tail = piece.tensor_split([final], axis)
        yield finished


def _region(guide: Tensor, rows: slice, columns: slice, height: int, width: int) -> Tensor:
    """What lies under these pixels of the full-size image, at their resolution."""
    y = (2 * torch.arange(rows.start, rows.stop) + 1) / height - 1
    x = (2 * torch.arange(columns.start, columns.stop) + 1) / width - 1
    grid = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)
    return F.grid_sample(guide, grid[None], padding_mode="border", align_corners=False)


def _take_tones(tile: Tensor, guide: Tensor, cell: int) -> Tensor:
    """Give `tile` the contrast of `guide`, and then its mean colour in each square of `cell` guide pixels."""
    cells = math.ceil(guide.shape[2] / cell), math.ceil(guide.shape[3] / cell)
    tile = tile.clamp(0, 1)
    own, wanted = F.adaptive_avg_pool2d(tile, cells), F.adaptive_avg_pool2d(guide, cells)
    own_variance, wanted_variance = (means.var((2, 3), correction=0, keepdim=True) for means in (own, wanted))
    gain = ((wanted_variance + FLAT**2) / (own_variance + FLAT**2)).sqrt()
    return tile * gain + F.interpolate(wanted - own * gain, tile.shape[2:], mode="bicubic")
