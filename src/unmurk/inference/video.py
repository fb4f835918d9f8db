"""Restoring a video frame by frame, file to file. Audio and subtitles are copied, and timestamps kept."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from unmurk.errors import UnmurkError, import_extra
from unmurk.images.arrays import Pixels
from unmurk.support.progress import track

av: Any = import_extra("av", "video")

H264 = "libx264", {"crf": "16", "preset": "fast"}
OTHER_CODECS = {
    "webm": ("libvpx-vp9", {"crf": "20", "b": "0", "cpu-used": "4", "row-mt": "1"}),
    "avi": ("mpeg4", {"qmin": "2", "qmax": "2"}),  # H.264 in AVI plays a frame late
}
MISSING_SECONDS = 1
"""A file whose packets end this long before its header says they do is truncated."""

# Plain containers only: FFmpeg would follow a playlist, whatever its suffix, to the files and addresses that it lists.
_READING = {"format_whitelist": "avi,matroska,mov,mpegts,mpeg,flv,h264,hevc", "protocol_whitelist": "file"}
_UNSPECIFIED, _BT709, _BT601 = 2, 1, 6


def restore_video(restore: Callable[[Pixels], Pixels], source: Path, output: Path) -> None:
    """Write `source`, restored, in the container that the suffix of `output` names."""
    scale = len(restore(np.full((16, 16, 3), 128, np.uint8))) // 16  # super-resolution nets enlarge
    try:
        frame_count = _count_frames(source)
        container = "mp4" if output.suffix.lower() == ".m4v" else None  # FFmpeg's choice for .m4v holds little
        with _opened(source) as reader, av.open(output, "w", container) as writer:
            writer.metadata.update(reader.metadata)
            for _ in track(_transcode(restore, source, reader, writer, scale), source.name, frame_count):
                pass
    except av.FFmpegError as error:
        raise UnmurkError(f"Cannot restore the video {source}: {error.strerror}") from error


@contextmanager
def _opened(source: Path) -> Iterator[Any]:
    with av.open(source, container_options=_READING) as reader:
        yield reader


def _is_picture(stream: Any) -> bool:
    return stream.type == "video" and av.stream.Disposition.attached_pic not in stream.disposition


def _count_frames(source: Path) -> int:
    """Read through the file without decoding, so that a truncated one fails before hours are spent on it."""
    with _opened(source) as reader:
        frames, end = 0, 0.0
        for packet in reader.demux():
            frames += bool(packet.size) and _is_picture(packet.stream)
            if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
        if not frames:
            raise UnmurkError(f"{source} holds no video frames")
        declared = (reader.duration or 0) / av.time_base
        if 0 < end < declared - MISSING_SECONDS:
            raise UnmurkError(f"{source} is truncated: it ends after {end:.1f} of its {declared:.1f} seconds")
    return frames


def _transcode(
    restore: Callable[[Pixels], Pixels], source: Path, reader: Any, writer: Any, scale: int
) -> Iterator[None]:
    """Yield once for each frame."""
    pictures: dict[int, _Picture] = {}
    copies: dict[int, Any] = {}
    for stream in reader.streams:
        if _is_picture(stream):
            stream.cctx.thread_type = "AUTO"  # decoding then runs ahead, beside the net
            pictures[stream.index] = _Picture(writer, stream, _first_frame(source, stream.index), scale)
        elif stream.type in ("audio", "subtitle"):
            copies[stream.index] = copy = writer.add_stream_from_template(stream)
            copy.metadata.update(stream.metadata)
            copy.disposition = stream.disposition.value
    for packet in reader.demux():
        if picture := pictures.get(packet.stream.index):
            for frame in packet.decode():
                writer.mux(picture.encode(frame, restore))
                yield
        elif packet.stream.index in copies and packet.size:
            packet.stream = copies[packet.stream.index]
            writer.mux(packet)
    for picture in pictures.values():
        writer.mux(picture.packets_of(None))


def _first_frame(source: Path, index: int) -> Any:
    with _opened(source) as reader:
        for frame in reader.decode(reader.streams[index]):
            return frame
    raise UnmurkError(f"{source} holds no frame that can be decoded")


class _Picture:
    """An output video stream that looks like its source: size, depth, colour, rotation and timing."""

    def __init__(self, writer: Any, source: Any, first: Any, scale: int) -> None:
        self.size = first.width, first.height
        self.turns = round(first.rotation / 90)
        self.deep = first.format.components[0].bits > 8
        self.rate = source.average_rate or source.guessed_rate or 25
        self.last_pts: int | None = None
        self.durations: dict[int, int] = {}  # of the frames inside the encoder, which does not carry them
        self.to_rgb, self.to_yuv = av.video.reformatter.VideoReformatter(), av.video.reformatter.VideoReformatter()

        codec, options = OTHER_CODECS.get(writer.format.name, H264)
        self.stream = stream = writer.add_stream(codec, self.rate, options)
        self.encoder = encoder = stream.cctx
        encoder.width, encoder.height = first.width * scale, first.height * scale
        odd = encoder.width % 2 or encoder.height % 2
        wanted = ("yuv444p" if odd else "yuv420p") + ("10le" if self.deep else "")
        encoder.pix_fmt = wanted if wanted in {known.name for known in encoder.codec.video_formats} else "yuv420p"
        stream.time_base = encoder.time_base = source.time_base
        encoder.thread_type = "AUTO"
        stream.metadata.update(source.metadata)
        if source.sample_aspect_ratio:
            encoder.sample_aspect_ratio = source.sample_aspect_ratio
        encoder.color_range, encoder.color_primaries = first.color_range, first.color_primaries
        encoder.color_trc = first.color_trc
        encoder.colorspace = _BT601 if first.format.is_rgb else first.colorspace
        # Players take an untagged picture for BT.709 if it is HD.
        assumed = _BT709 if first.width >= 1280 or first.height > 576 else _BT601
        self.matrix = assumed if encoder.colorspace == _UNSPECIFIED else encoder.colorspace
        if (display := first.side_data.get("DISPLAYMATRIX")) is not None:
            stream.set_display_matrix(np.frombuffer(display, np.int32).tolist())

    def encode(self, frame: Any, restore: Callable[[Pixels], Pixels]) -> list[Any]:
        if frame.colorspace == _UNSPECIFIED:
            frame.colorspace = self.matrix
        flags = av.video.reformatter.Interpolation
        exact = flags.BICUBIC | flags.ACCURATE_RND | flags.FULL_CHR_H_INT | flags.FULL_CHR_H_INP
        rgb = "rgb48le" if self.deep else "rgb24"
        pixels = self.to_rgb.reformat(frame, *self.size, rgb, interpolation=exact).to_ndarray()
        pixels = np.rot90(restore(np.rot90(pixels, self.turns)), -self.turns)  # the net sees it upright
        restored = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), rgb)
        restored.colorspace, restored.color_range = self.matrix, self.encoder.color_range
        restored = self.to_yuv.reformat(restored, format=self.encoder.pix_fmt, interpolation=exact)
        restored.time_base = self.encoder.time_base
        duration = frame.duration or max(1, round(1 / (self.rate * restored.time_base)))
        restored.pts = self.last_pts = self._timestamp(frame, duration)
        self.durations[restored.pts] = duration
        return self.packets_of(restored)

    def _timestamp(self, frame: Any, duration: int) -> int:
        """The frame's own, unless it has none or steps back, which no container can store."""
        if self.last_pts is None:
            return frame.pts or 0
        return self.last_pts + duration if frame.pts is None or frame.pts <= self.last_pts else frame.pts

    def packets_of(self, frame: Any) -> list[Any]:
        """What the encoder has ready after taking `frame`. None drains it."""
        packets = self.stream.encode(frame)
        for packet in packets:
            packet.duration = self.durations.pop(packet.pts, 0)
        return packets
