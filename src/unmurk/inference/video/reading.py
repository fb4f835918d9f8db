"""From a container to RGB frames and the other streams' packets. Damage is noted, and reading goes on past it."""

from collections import Counter
from collections.abc import Generator, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from .common import EXACT, Frame, Report, av, matrix_of, turns_of
from .timeline import Timeline

# Plain containers only: FFmpeg would follow a playlist, whatever its suffix, to the files and addresses that it lists.
CONTAINERS = (
    "asf,avi,dhav,dv,flv,h264,hevc,ivf,jpeg_pipe,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,nut,ogg,rm,wtv,"
    "yuv4mpegpipe"
)
MISSING_SECONDS = 1
"""A file whose packets end this long before its header says they do is cut short."""

LOST_SIDE_DATA = {
    "A53_CC": "closed captions",
    "CONTENT_LIGHT_LEVEL": "HDR mastering data",
    "MASTERING_DISPLAY_METADATA": "HDR mastering data",
    "DOVI_METADATA": "Dolby Vision data",
    "DYNAMIC_HDR_PLUS": "HDR10+ data",
    "ICC_PROFILE": "the colour profile",
    "SPHERICAL": "the 360° projection",
    "STEREO3D": "the 3D layout",
}


def open_input(source: Path | None) -> Any:
    address = f"file:{source}" if source else "pipe:0"
    allowed = {"format_whitelist": CONTAINERS, "protocol_whitelist": address.partition(":")[0]}
    return av.open(address, container_options=allowed)


class Reader:
    def __init__(self, file: Any, report: Report, whole_file: bool) -> None:
        self.file, self.report, self.whole_file = file, report, whole_file
        cover = av.stream.Disposition.attached_pic
        self.pictures = [stream for stream in file.streams.video if stream.cctx and cover not in stream.disposition]
        self.expected_frames = sum(stream.frames for stream in self.pictures) or None
        self._may_jump = bool(file.format.flags & av.format.Flags.ts_discont.value)

    @staticmethod
    def rate_of(stream: Any) -> Fraction:
        rate = stream.average_rate or stream.guessed_rate or Fraction(25)
        return Fraction(rate.numerator, rate.denominator)

    def read(self) -> Generator[Any]:
        decoders = {stream.index: _Decoder(stream, self.report) for stream in self.pictures}
        timeline, counts, end, last = Timeline(), Counter[int](), 0.0, None
        for packet in self._packets():
            counts[packet.stream.index] += 1
            if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
            if self._may_jump:
                timeline.retime(packet)
            last = packet.is_corrupt
            yield from decoders[packet.stream.index].decode(packet) if packet.stream.index in decoders else [packet]
        for decoder in decoders.values():
            yield from decoder.decode(None)
        if timeline.jumps:
            self.report.notes[f"its clock jumps {timeline.jumps} time(s), so the parts now follow each other"] = None
        if last or (self.whole_file and self._promises_more(counts, end)):
            self.report.damage[f"it is cut short after {end:.1f} seconds"] = None

    def _packets(self) -> Iterator[Any]:
        try:
            yield from (packet for packet in self.file.demux() if packet.size)
        except (av.InvalidDataError, av.EOFError) as error:
            self.report.damage[f"the rest cannot be read ({error.strerror})"] = None

    def _promises_more(self, counts: Counter[int], end: float) -> bool:
        kind = self.file.format.name
        if kind == "avi":  # FFmpeg scales its duration to what is left of the file
            return any(end < (stream.frames - 1.5) * stream.time_base for stream in self.pictures)
        if "mov" in kind:
            return any(counts[stream.index] < len(stream.index_entries) for stream in self.pictures)
        has_duration = kind in ("matroska,webm", "asf", "flv", "mxf")
        return has_duration and end < (self.file.duration or 0) / av.time_base - MISSING_SECONDS


class _Decoder:
    def __init__(self, stream: Any, report: Report) -> None:
        self.stream, self.report = stream, report
        stream.cctx.thread_type = "SLICE"  # with a thread for each frame, an error would take good frames with it
        self.converter = av.video.reformatter.VideoReformatter()
        self.layout: tuple[int, int, bool] | None = None
        self.deinterlacer: Any = None
        self.damaged, self.first_damage, self.time = 0, 0.0, 0.0

    def decode(self, packet: Any) -> Iterator[Frame]:
        """None drains it."""
        try:
            frames = self.stream.cctx.decode(packet)
        except av.FFmpegError:
            frames = []
            self._count_damage()
        for frame in frames:
            frame.time_base = self.stream.time_base
            self.time = frame.time or self.time
            if frame.is_corrupt or frame.decode_error_flags:
                self._count_damage()
            yield from map(self._as_rgb, self._progressive(frame))
        if packet is None:
            yield from map(self._as_rgb, self._drained())
            if self.damaged:
                where = f"{self.damaged} frame(s) are damaged, the first near {self.first_damage:.1f} seconds"
                self.report.damage[where] = None

    def _count_damage(self) -> None:
        self.first_damage = self.first_damage if self.damaged else self.time
        self.damaged += 1

    def _progressive(self, frame: Any) -> Iterator[Any]:
        shape = frame.width, frame.height, frame.format.name
        if self.deinterlacer and shape != self.deinterlaced_shape:
            yield from self._drained()
        if frame.interlaced_frame and not self.deinterlacer:
            self.report.notes["it was interlaced, and is now progressive"] = None
            self.deinterlacer = graph = av.filter.Graph()
            self.deinterlaced_shape: tuple[int, int, str] = shape
            source = graph.add_buffer(width=shape[0], height=shape[1], format=shape[2], time_base=frame.time_base)
            graph.link_nodes(source, graph.add("bwdif", "send_frame:deint=interlaced"), graph.add("buffersink"))
        yield from self._filtered(frame) if self.deinterlacer else [frame]

    def _drained(self) -> Iterator[Any]:
        if self.deinterlacer:
            yield from self._filtered(None)
            self.deinterlacer = None

    def _filtered(self, frame: Any) -> Iterator[Any]:
        self.deinterlacer.push(frame)
        while True:
            try:
                yield self.deinterlacer.pull()
            except (av.BlockingIOError, av.EOFError):
                return

    def _as_rgb(self, frame: Any) -> Frame:
        """Every frame gets the size and depth of the first."""
        width, height, deep = self.layout = self.layout or (frame.width, frame.height, _is_deep(frame))
        if (width, height) != (frame.width, frame.height):
            self.report.notes[f"its size changes, and all frames now have the first one's, {width}×{height}"] = None
        if any(component.is_alpha for component in frame.format.components):
            self.report.lost("transparency")
        for kind in frame.side_data:
            if what := LOST_SIDE_DATA.get(kind.name):
                self.report.lost(what)
        tag = frame.colorspace
        frame.colorspace = tag if frame.format.is_rgb else matrix_of(frame)
        # FFmpeg's exact conversion is three times as fast to planes as to interleaved pixels.
        planes = self.converter.reformat(
            frame, width, height, "gbrp16le" if deep else "gbrp", interpolation=EXACT
        ).planes
        frame.colorspace = tag
        green, blue, red = (
            np.frombuffer(one, "<u2" if deep else "u1").reshape(height, -1)[:, :width] for one in planes
        )
        return Frame(self.stream.index, np.rot90(cv2.merge([red, green, blue]), turns_of(frame)), frame)


def _is_deep(frame: Any) -> bool:
    return frame.format.components[0].bits > 8
