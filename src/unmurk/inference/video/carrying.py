"""Everything in a video but its pictures. It is copied, or else converted, or else named as lost."""

import io
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from .common import Report, av

SOUND_OF_CONTAINER = {"webm": "libopus", "asf": "wmav2", "mpeg": "mp2"}
USUAL_SOUND = "aac"
CHAPTER_CONTAINERS = {"matroska", "webm", "mp4", "mov", "nut", "3gp"}


class Copy:
    def __init__(self, writer: Any, source: Any) -> None:
        self.stream = writer.add_stream_from_template(source)
        self.last_dts: int | None = None

    def encode(self, packet: Any) -> list[Any]:
        if packet is None:
            return []
        if packet.dts is not None and packet.stream.type == "audio":
            if self.last_dts is not None and packet.dts <= self.last_dts:
                return []  # joined recordings can overlap by a packet
            self.last_dts = packet.dts
        packet.stream = self.stream
        return [packet]


class Conversion:
    def __init__(self, writer: Any, source: Any, report: Report) -> None:
        codec = SOUND_OF_CONTAINER.get(writer.format.name, USUAL_SOUND)
        self.source, self.report = source, report
        layout = source.layout if source.layout.nb_channels > 2 else ("mono", "stereo")[source.layout.nb_channels - 1]
        self.stream = writer.add_stream(codec, 48000, layout=layout)
        report.notes[f"its {source.cctx.codec.canonical_name} sound was converted to {codec}"] = None

    def encode(self, packet: Any) -> list[Any]:
        """None drains it."""
        try:
            frames = self.source.cctx.decode(packet)
        except av.FFmpegError:
            self.report.damage["some of its sound is damaged"] = None
            frames = []
        return [each for frame in [*frames, *[None] * (packet is None)] for each in self.stream.encode(frame)]


def carry_over(file: Any, writer: Any, pictures: Collection[int], report: Report) -> dict[int, Copy | Conversion]:
    """Add to `writer` what `file` holds beside `pictures`. Returns what takes each stream's packets."""
    writer.metadata.update(file.metadata)
    container, carriers = writer.format.name, dict[int, Copy | Conversion]()
    if chapters := file.chapters():
        writer.set_chapters(chapters) if container in CHAPTER_CONTAINERS else report.lost("chapters")
    for stream in file.streams:
        if stream.index in pictures:
            continue
        if stream.type == "attachment" and container == "matroska":
            writer.add_attachment(stream.name, stream.mimetype, stream.data)
            continue
        if stream.type in ("audio", "subtitle") and _can_copy(stream, container):
            carriers[stream.index] = Copy(writer, stream)
        elif stream.type == "audio" and stream.cctx and stream.sample_rate:
            carriers[stream.index] = Conversion(writer, stream, report)
        else:
            report.lost(f"stream {stream.index} ({stream.type})")
            continue
        carriers[stream.index].stream.metadata.update(stream.metadata)
        carriers[stream.index].stream.disposition = stream.disposition.value
    return carriers


def _can_copy(stream: Any, container: str) -> bool:
    """Only writing a header tells. MPEG's containers take anything, as data that no player recognises."""
    name = stream.cctx.codec.canonical_name if stream.cctx else ""
    if container in ("mpeg", "mpegts") and name in ("pcm_alaw", "pcm_mulaw"):
        return False
    with suppress(ValueError, av.FFmpegError), av.open(io.BytesIO(), "w", container) as trial:
        trial.add_stream_from_template(stream)
        trial.start_encoding()
        return bool(name)
    return False
