"""The two scales together, and the presets."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unmurk.architecture import Piece, Traits, as_fractions
from unmurk.discovery.registry import ARCHITECTURES
from unmurk.errors import UnmurkError, suggest
from unmurk.ops.curves import apply_curves, pixel_centres

from .context import ContextNet
from .detail import DetailNet

SAMPLES = 6
"""Each pixel of the small frame is the mean of this many samples squared, so its cost is the same for any photo."""

CPU_PIECE_SIDE, GPU_PIECE_SIDE = 512, 2048
PIECE_IN_REACHES = 10
"""Or the margins would cost more than the cache saves."""


class Preset(NamedTuple):
    context: Sequence[int]
    grid: int
    detail: Sequence[int]
    frame_side: int
    batch_norm: bool = False


PRESETS = {
    "dehaze": Preset((16, 32, 48, 64), 16, (), 128),
    "lowlight": Preset((32, 48, 64), 8, (32, 48), 64),
    "detail": Preset((), 0, (24, 48, 64, 96), 64, batch_norm=True),
}


@ARCHITECTURES.register()
class UnmurkNet(nn.Module):
    """Our light net: tones from a small copy of the whole frame, then detail from a cheap net at full size.

    Args:
        preset: Tones alone (`dehaze`), both (`lowlight`) or detail alone (`detail`). The other arguments override it.
        context: The context net's channels at a quarter of `frame_side`, an eighth, and so on. `[]` leaves it out.
        grid: Cells along each side of the tones. It is the side of one of the context net's levels.
        detail: The detail net's channels at half size, a quarter, and so on. `[]` leaves it out.
        frame_side: The side of the small copy, which is square whatever the frame's shape.
        batch_norm: In the detail net. Without it, the ReLUs of the coarser levels can all die early in training.
    """

    def __init__(
        self,
        preset: Literal["dehaze", "lowlight", "detail"] = "lowlight",
        context: Sequence[int] | None = None,
        grid: int | None = None,
        detail: Sequence[int] | None = None,
        frame_side: int | None = None,
        batch_norm: bool | None = None,
    ) -> None:
        super().__init__()
        if preset not in PRESETS:
            raise UnmurkError(f"UnmurkNet has no preset '{preset}'. {suggest(preset, PRESETS)}")
        context = PRESETS[preset].context if context is None else context
        grid = PRESETS[preset].grid if grid is None else grid
        detail = PRESETS[preset].detail if detail is None else detail
        frame_side = PRESETS[preset].frame_side if frame_side is None else frame_side
        batch_norm = PRESETS[preset].batch_norm if batch_norm is None else batch_norm
        if min([*context, *detail], default=0) < 2 or any(width % 2 for width in context) or len(detail) > 6:
            raise UnmurkError("UnmurkNet needs even widths in `context`, up to six in `detail`, or both")
        sides = [frame_side // 2 ** (level + 2) for level in range(len(context))]
        if context and (not 0 < frame_side <= 1024 or frame_side % 2 ** (len(context) + 1)):
            raise UnmurkError(f"UnmurkNet's frame_side must be a multiple of {2 ** (len(context) + 1)}, up to 1024")
        if context and grid not in sides:
            raise UnmurkError(f"UnmurkNet's grid must be one of {sides}, not {grid}")

        self.resolved_arguments = {
            "context": [*context],
            "grid": grid,
            "detail": [*detail],
            "frame_side": frame_side,
            "batch_norm": batch_norm,
        }
        self.frame_side = frame_side
        self.context = ContextNet(context, sides.index(grid)) if context else None
        self.detail = DetailNet(4 if context else 3, detail, batch_norm) if detail else None
        self.reach = self.detail.reach if self.detail else 0
        # How far an image is extended, so that the convolutions' zeros do not shift its tones near the border.
        self.border = self.reach if context else 0
        self.traits = Traits(bytes_per_pixel=512, frame_side=frame_side if context else None, piecewise=True)
        self.to(memory_format=torch.channels_last)

    def forward(
        self, image: Tensor, frame: Tensor | None = None, place: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Restore (N, 3, H, W) RGB in [0, 1], at any size.

        Training also gives the small `frame` that the image was cut from, and its `place` there as (N, 4): top, left,
        bottom and right, from 0 to 1. It then gets both the image and the frame restored.
        """
        if frame is None or place is None:
            return self.apply_tones(image, self.tones(image))
        assert self.context is not None
        tones = self.context(frame)
        (top, left, bottom, right), (height, width) = place[:, :, None].unbind(1), image.shape[2:]
        down = top + (bottom - top) * pixel_centres(0, height, height, image.device)
        across = left + (right - left) * pixel_centres(0, width, width, image.device)
        whole = pixel_centres(0, self.frame_side, self.frame_side, image.device)
        return self._restore(image, tones, down, across), apply_curves(frame, tones, whole, whole)[0]

    def drop_detail(self) -> None:
        """Keep the tones alone, which are far faster."""
        self.detail, self.reach, self.border = None, 0, 0

    def tones(self, image: Tensor) -> Tensor | None:
        """The curves for a whole frame, as `ops/curves` describes them. The preset `detail` has none."""
        if self.context is None:
            return None
        count = SAMPLES * self.frame_side
        odd = 2 * torch.arange(count, device=image.device) + 1
        rows, columns = (odd * size // (2 * count) for size in image.shape[2:])
        samples = image.permute(0, 2, 3, 1)[:, rows[:, None], columns].permute(0, 3, 1, 2)
        return self.context(F.avg_pool2d(as_fractions(samples), SAMPLES))

    def apply_tones(self, image: Tensor, tones: Tensor | None) -> Tensor:
        """Restore a whole frame with `tones`, which may come from other frames."""
        height, width = image.shape[2:]
        if torch.compiler.is_exporting():  # a graph cannot loop over a size that it does not know
            down, across = (pixel_centres(0, size, size, image.device) for size in (height, width))
            return self._restore(image, tones, down, across, [self.border] * 4)
        restored = torch.empty_like(image, dtype=torch.promote_types(image.dtype, torch.float32))
        for rows, columns, piece in self.pieces(image, tones):
            restored[:, :, rows, columns] = piece
        return restored

    def pieces(self, image: Tensor, tones: Tensor | None) -> Iterator[Piece]:
        """The result piece by piece, so that memory does not grow with the image, which may be uint8."""
        side = max(CPU_PIECE_SIDE, PIECE_IN_REACHES * self.reach) if image.is_cpu else GPU_PIECE_SIDE
        stride = self.detail.stride if self.detail else 1
        for rows in _spans(image.shape[2], side, stride):
            for columns in _spans(image.shape[3], side, stride):
                yield rows, columns, self._piece(image, tones, rows, columns)

    def _piece(self, image: Tensor, tones: Tensor | None, rows: slice, columns: slice) -> Tensor:
        height, width = image.shape[2:]
        reach = self.reach
        top, bottom = max(0, rows.start - reach), min(height, rows.stop + reach)
        left, right = max(0, columns.start - reach), min(width, columns.stop + reach)
        down, across = pixel_centres(top, bottom, height, image.device), pixel_centres(left, right, width, image.device)
        found = columns.start - left, right - columns.stop, rows.start - top, bottom - rows.stop
        seen = as_fractions(image[:, :, top:bottom, left:right])
        restored = self._restore(seen, tones, down, across, [max(0, self.border - margin) for margin in found])
        return restored[:, :, rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]

    def _restore(
        self, image: Tensor, tones: Tensor | None, down: Tensor, across: Tensor, margins: Sequence[int] = (0, 0, 0, 0)
    ) -> Tensor:
        if tones is not None:
            image, divisor = apply_curves(image, tones, down, across)
        if self.detail is None:
            return image
        features = 4 * image - 2
        if tones is not None:  # how far the noise was amplified
            features = torch.cat([features, divisor[:, 1:2].log()], 1)
        (left, right, top, bottom), (height, width), stride = margins, image.shape[2:], self.detail.stride
        right, bottom = right + -(left + width + right) % stride, bottom + -(top + height + bottom) % stride
        correction = self.detail(F.pad(features, (left, right, top, bottom), mode="replicate"))
        return image + correction[:, :, top : top + height, left : left + width]


def _spans(size: int, side: int, stride: int) -> list[slice]:
    """Equal spans of about `side` that start at multiples of `stride`."""
    step = -(-size // max(1, round(size / side)))
    step += -step % stride
    return [slice(start, min(size, start + step)) for start in range(0, size, step)]
