"""A decoded image file: its pixels, and everything else in it that is worth keeping."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from unmurk.images.arrays import Pixels

SRGB = 1, 13
UNSPECIFIED = 2


@dataclass(frozen=True)
class Metadata:
    exif: bytes = b""
    """As stored, from the TIFF header on. Maker notes point into it, and break if it is laid out anew."""

    xmp: bytes = b""
    iptc: bytes = b""
    comment: bytes = b""
    dpi: tuple[float, float] | None = None
    png_text: tuple[tuple[bytes, bytes], ...] = ()
    """Chunks, by type and content."""


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    """Upright, uint8, uint16 or float32: HW for grey, or HWC with grey and alpha, RGB or RGBA."""

    icc_profile: bytes | None = None
    metadata: Metadata = Metadata()
    format: str | None = None
    """Pillow's name for the format that it was read from."""

    frames: int = 1
    """How many pages or frames the file has. `pixels` is the first."""

    cicp: tuple[int, int] | None = None
    """The primaries and the transfer curve, as ITU-T H.273 numbers them. Some formats have these for a profile."""

    png_colour: tuple[tuple[bytes, bytes], ...] = ()
    """PNG's chunks that say how to show the values."""

    lost: tuple[str, ...] = ()
    """What else the file held, which does not fit changed pixels."""

    @property
    def needs_cicp(self) -> bool:
        return (
            not self.icc_profile
            and self.cicp is not None
            and any(code not in (usual, UNSPECIFIED) for code, usual in zip(self.cicp, SRGB, strict=True))
        )


def check_size(size: tuple[int, int], max_pixels: int) -> None:
    if size[0] * size[1] > max_pixels:
        raise ValueError(f"it has more than {max_pixels // 10**6} megapixels")


def upright(pixels: Pixels, orientation: Any) -> Pixels:
    """Undo one of EXIF's eight orientations."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
