"""From restored frames to a stream that looks like its source: depth, colour, rotation and timing."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from unmurk.errors import UnmurkError

from .common import EXACT, Encoding, Frame, av, matrix_of, turns_of

CODEC_OF_CONTAINER = {"webm": "libvpx-vp9", "asf": "wmv2", "avi": "mpeg4"}  # H.264 in AVI plays a frame late
USUAL_CODEC = "libx264"

SETTINGS = {
    "libx264": {"crf": "18", "preset": "veryfast"},
    "libx265": {"crf": "20", "preset": "veryfast", "x265-params": "log-level=error"},
    "libsvtav1": {"crf": "24", "preset": "10"},
    "libvpx-vp9": {"crf": "20", "b": "0", "cpu-used": "8", "deadline": "realtime", "row-mt": "1"},
    "ffv1": {},
}
"""These also store the range of their values. Other codecs are given the limited range, which players assume."""

QUANTISED = {"mjpeg", "mpeg2video", "mpeg4", "wmv2"}
"""Left alone, these would aim at a bit rate of the 1990s."""

_LIMITED, _FULL = 1, 2


def open_output(output: Path | None, encoding: Encoding) -> Any:
    if output:  # FFmpeg's choice for .m4v holds little
        return av.open(f"file:{output}", "w", "mp4" if output.suffix.lower() == ".m4v" else None)
    if encoding.codec == "rawvideo":
        return av.open("pipe:1", "w", "nut", container_options={"flush_packets": "1"})
    return av.open("pipe:1", "w", "matroska", container_options={"flush_packets": "1", "cluster_time_limit": "0"})


class PictureWriter:
    def __init__(self, writer: Any, source: Any, rate: Fraction, first: Frame, encoding: Encoding, live: bool) -> None:
        self.rate, self.turns, self.matrix = rate, turns_of(first.decoded), matrix_of(first.decoded)
        self.last_pts: int | None = None
        self.durations: dict[int, int] = {}  # of the frames inside the encoder, which does not carry them
        self.converter = av.video.reformatter.VideoReformatter()

        container, tags = writer.format.name, first.decoded
        codec = _find_encoder(encoding.codec or CODEC_OF_CONTAINER.get(container, USUAL_CODEC))
        try:
            self.stream = stream = writer.add_stream(codec.name, rate, _options(codec, encoding, live))
        except ValueError as error:
            raise UnmurkError(f"The container {container} cannot hold the codec {codec.name}") from error
        self.encoder = encoder = stream.cctx
        encoder.height, encoder.width = np.rot90(first.pixels, -self.turns).shape[:2]
        encoder.pix_fmt = _pixel_format(
            codec, odd=encoder.width % 2 or encoder.height % 2, deep=first.pixels.itemsize > 1
        )
        # AVI counts frames, and the old codecs take no fine clock.
        counts_frames = container == "avi" or (codec.name in QUANTISED and container != "asf")
        stream.time_base = encoder.time_base = 1 / rate.limit_denominator(1001) if counts_frames else source.time_base
        encoder.thread_type = "SLICE" if live else "AUTO"
        stream.metadata.update(source.metadata)
        if source.sample_aspect_ratio:
            encoder.sample_aspect_ratio = source.sample_aspect_ratio
        encoder.color_primaries, encoder.color_trc = tags.color_primaries, tags.color_trc
        encoder.color_range = tags.color_range if codec.name in SETTINGS and not tags.format.is_rgb else _LIMITED
        if encoder.pix_fmt.startswith("yuvj"):
            encoder.color_range = _FULL
        encoder.colorspace = self.matrix if tags.format.is_rgb else tags.colorspace
        if (display := tags.side_data.get("DISPLAYMATRIX")) is not None:
            stream.set_display_matrix(np.frombuffer(display, np.int32).tolist())

    def encode(self, frame: Frame | None) -> list[Any]:
        """What the encoder has ready after taking `frame`. None drains it."""
        packets = self.stream.encode(frame and self._as_stored(frame))
        for packet in packets:
            packet.duration = self.durations.pop(packet.pts, 0)
        return packets

    def _as_stored(self, frame: Frame) -> Any:
        pixels = np.ascontiguousarray(np.rot90(frame.pixels, -self.turns))
        stored = av.VideoFrame.from_numpy_buffer(pixels, "rgb48le" if pixels.itemsize > 1 else "rgb24")
        stored.colorspace, stored.color_range = self.matrix, self.encoder.color_range
        stored = self.converter.reformat(stored, format=self.encoder.pix_fmt, interpolation=EXACT)
        stored.time_base, source = self.encoder.time_base, frame.decoded
        scale = source.time_base / stored.time_base
        duration = max(1, round(source.duration * scale if source.duration else 1 / (self.rate * stored.time_base)))
        pts = None if source.pts is None else round(source.pts * scale)
        if self.last_pts is not None and (pts is None or pts <= self.last_pts):  # no container can store a step back
            pts = self.last_pts + (duration if pts is None else 1)
        stored.pts = self.last_pts = pts or 0
        self.durations[stored.pts] = duration
        return stored


def _find_encoder(name: str) -> Any:
    try:
        codec = av.Codec(name, "w")
    except ValueError:
        codec = None
    if codec is None or codec.type != "video":
        raise UnmurkError(f"FFmpeg has no video encoder '{name}'. Try one of: {', '.join(SETTINGS)}, rawvideo")
    return codec


def _options(codec: Any, encoding: Encoding, live: bool) -> dict[str, str]:
    options = dict(SETTINGS.get(codec.name, {}))
    known = {option.name for option in av.CodecContext.create(codec).supported_options.private}
    if codec.name in QUANTISED:
        options["qmin"] = options["qmax"] = str(round(encoding.quality or 2))
    elif encoding.quality is not None:
        options["cq" if "cq" in known else "crf"] = f"{encoding.quality:g}"
    if encoding.preset:
        options["preset"] = encoding.preset
    for key, flag in (("crf", "--quality"), ("preset", "--preset")):
        if key in options and key not in known:
            raise UnmurkError(f"The codec {codec.name} takes no {flag}")
    if live and codec.name in ("libx264", "libx265"):
        options["tune"] = "zerolatency"
    return options


def _pixel_format(codec: Any, odd: bool, deep: bool) -> str:
    wanted = "yuv444p" if odd else "yuv420p"
    known = [each.name for each in codec.video_formats or ()]
    choices = [f"{wanted}10le"] * deep + [wanted.replace("yuv", "yuvj")] * (codec.name == "mjpeg") + [wanted]
    return next(name for name in [*choices, *known] if name in known or not known)
