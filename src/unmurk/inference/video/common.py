"""What the stages hand to each other."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from unmurk.errors import import_extra
from unmurk.images.arrays import Pixels

av: Any = import_extra("av", "video")

UNSPECIFIED, BT709, BT601 = 2, 1, 6
"""FFmpeg's numbers for matrices between RGB and YUV."""

_flags = av.video.reformatter.Interpolation
EXACT = _flags.BICUBIC | _flags.ACCURATE_RND | _flags.FULL_CHR_H_INT | _flags.FULL_CHR_H_INP
"""FFmpeg's default conversion to RGB is a level too dark, which `lowlight` would multiply."""


class Encoding(NamedTuple):
    """None leaves the choice to the container and the codec."""

    codec: str | None = None
    quality: float | None = None
    preset: str | None = None


class Frame(NamedTuple):
    stream_index: int
    pixels: Pixels
    """Upright RGB."""

    decoded: Any
    """The frame that they came from, for its times and tags."""


@dataclass
class Report:
    """Sentences for the user, as keys so that each is said once. Damage is a failure, though there is a result."""

    damage: dict[str, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)

    def lost(self, what: str) -> None:
        self.notes[f"not carried over: {what}"] = None


def matrix_of(frame: Any) -> int:
    """Players take an untagged picture for BT.709 if it is HD."""
    if frame.format.is_rgb or frame.colorspace == UNSPECIFIED:
        return BT709 if frame.width >= 1280 or frame.height > 576 else BT601
    return frame.colorspace


def turns_of(frame: Any) -> int:
    return round(frame.rotation / 90)
