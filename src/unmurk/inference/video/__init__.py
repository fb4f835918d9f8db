"""Restoring a video from a file or a pipe to another. Decoding, restoring and encoding each have a thread."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from unmurk.errors import UnmurkError
from unmurk.images.arrays import Pixels
from unmurk.support.progress import track
from unmurk.support.threads import ahead

from .carrying import carry_over
from .common import Encoding, Frame, Report, av
from .encoding import PictureWriter, open_output
from .reading import Reader, open_input

__all__ = ["Encoding", "Report", "restore_video"]

type Restore = Callable[[Pixels], Pixels]

MOST_HELD = 2000
"""Packets and frames that may go by before every picture stream must have shown its first frame."""


def restore_video(
    start: Callable[[float], Restore],
    source: Path | None,
    output: Path | None,
    encoding: Encoding | None = None,
    strip_location: bool = False,
) -> Report:
    """Write `source`, restored, in the container that the suffix of `output` names. None is the standard stream.

    `start(frame_rate)` gives the function that gets the frames of one picture stream, in order.
    """
    name, report, encoding = str(source or "standard input"), Report(), encoding or Encoding()
    try:
        with open_input(source) as file, open_output(output, encoding) as writer:
            if strip_location:  # cameras also put it in data streams, which are never carried over
                for tags in (file.metadata, *(stream.metadata for stream in file.streams)):
                    for key in [key for key in tags if re.search("locat|gps|xyz", key, re.IGNORECASE)]:
                        del tags[key]
            reader = Reader(file, report, whole_file=source is not None)
            restorers = {stream.index: start(float(reader.rate_of(stream))) for stream in reader.pictures}
            with closing(ahead(reader.read())) as items, closing(ahead(_restored(items, restorers))) as restored:
                written = _write(restored, reader, writer, encoding, live=output is None)
                frames = sum(track(written, Path(name).name, reader.expected_frames))
    except av.FFmpegError as error:
        raise UnmurkError(f"Cannot restore the video {name}: {error.strerror}") from error
    if not frames:
        raise UnmurkError(f"{name} holds no video frames that can be decoded")
    return report


def _restored(items: Iterator[Any], restorers: dict[int, Restore]) -> Iterator[Any]:
    for item in items:
        yield item._replace(pixels=restorers[item.stream_index](item.pixels)) if isinstance(item, Frame) else item


def _write(items: Iterator[Any], reader: Reader, writer: Any, encoding: Encoding, live: bool) -> Iterator[int]:
    """Yield 1 for each frame."""
    held, firsts = [], dict[int, Frame]()
    for item in items:  # a file's header needs the restored size of each picture
        held.append(item)
        if isinstance(item, Frame):
            firsts.setdefault(item.stream_index, item)
        if len(firsts) == len(reader.pictures) or len(held) > MOST_HELD or (firsts and len(held) > MOST_HELD // 20):
            break
    if not firsts:
        return
    pictures = {
        stream.index: PictureWriter(writer, stream, reader.rate_of(stream), firsts[stream.index], encoding, live)
        for stream in reader.pictures
        if stream.index in firsts
    }
    others = carry_over(reader.file, writer, pictures.keys(), reader.report)
    for item in chain((held.pop(0) for _ in range(len(held))), items):
        if isinstance(item, Frame) and item.stream_index in pictures:
            writer.mux(pictures[item.stream_index].encode(item))
            yield 1
        elif not isinstance(item, Frame) and item.stream.index in others:
            writer.mux(others[item.stream.index].encode(item))
    for stream in (*pictures.values(), *others.values()):
        writer.mux(stream.encode(None))
