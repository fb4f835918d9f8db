"""A frame of video, from file to file, against decoding and encoding it with nothing between."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from skimage import data

from unmurk.bench.row import Row
from unmurk.inference.restorer import load
from unmurk.inference.stream import Stream
from unmurk.inference.video import restore_video
from unmurk.inference.video.common import av
from unmurk.inference.video.encoding import SETTINGS
from unmurk.support.timing import best_seconds

FRAMES, FEW_FRAMES = 75, 8
MODELS = [
    ("dehaze", False, FRAMES),
    ("lowlight", True, FRAMES),
    ("lowlight", False, FEW_FRAMES),
    ("weather", False, FEW_FRAMES),
]


def run() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        output = Path(folder, "output.mp4")
        for width, height in [(1280, 720), (1920, 1080)]:
            clips = {count: _clip(Path(folder, f"{count}.mp4"), width, height, count) for count in (FRAMES, FEW_FRAMES)}
            plain = best_seconds(partial(_transcode, clips[FRAMES], output)) / FRAMES
            for name, tones_only, count in MODELS:
                start = partial(Stream, load(name, tones_only=tones_only))
                seconds = best_seconds(partial(restore_video, start, clips[count], output)) / count
                yield Row(f"{name}{', tones only' * tones_only}, a frame at {height}p", seconds, plain, "x264 veryfast")


def _clip(path: Path, width: int, height: int, count: int) -> Path:
    """A slow pan across a pale photo, with grain."""
    scene = cv2.resize(data.coffee() // 2 + 90, (width + 2 * count, height), interpolation=cv2.INTER_CUBIC)
    grain = np.random.default_rng(0).integers(5, size=(height + count, width, 1), dtype=np.uint8)
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", 25, {"preset": "veryfast"}, width=width, height=height)
        for index in range(count):
            pixels = scene[:, 2 * index : 2 * index + width] + grain[index : index + height]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode(None))
    return path


def _transcode(source: Path, output: Path) -> None:
    with av.open(source) as reader, av.open(output, "w") as writer:
        picture = reader.streams.video[0]
        size = {"width": picture.cctx.width, "height": picture.cctx.height}
        stream = writer.add_stream("libx264", 25, dict(SETTINGS["libx264"]), **size)
        picture.cctx.thread_type = stream.cctx.thread_type = "AUTO"
        for frame in reader.decode(picture):
            frame.pict_type = av.video.frame.PictureType.NONE  # the encoder chooses, as it does for restored frames
            writer.mux(stream.encode(frame))
        writer.mux(stream.encode(None))
