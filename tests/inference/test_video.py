import subprocess
import sys
import time
from fractions import Fraction

import av
import numpy as np
import pytest

from unmurk import UnmurkError
from unmurk.cli import main
from unmurk.inference import video

STEADY = [40 * index for index in range(6)]
VARIABLE = [200, 240, 250, 400, 1500, 1533]


def restore_video(function, source, output, **encoding):
    return video.restore_video(lambda frame_rate: function, source, output, video.Encoding(**encoding))


def write_clip(path, times=STEADY, size=(32, 48), audio=None, codec="libx264", planes=None, rotation=0, **settings):
    """Frames of one colour, given as the Y, U and V that are stored, at `times` in milliseconds."""
    with av.open(str(path), "w") as file:
        video = file.add_stream(codec, 25, {"crf": "4"} if codec.startswith("lib") else {"qmax": "2"})
        video.cctx.height, video.cctx.width = size
        video.cctx.pix_fmt = "yuv420p"
        video.time_base = video.cctx.time_base = Fraction(1, 25 if path.suffix in (".avi", ".mpg") else 1000)
        for name, value in settings.items():
            setattr(video.cctx, name, value)
        if rotation:
            video.set_display_rotation(rotation)
        sound = audio and file.add_stream(audio, 48000, layout="mono")
        for index, pts in enumerate(times):
            frame = av.VideoFrame(size[1], size[0], video.cctx.pix_fmt)
            dtype = np.uint16 if "10" in video.cctx.pix_fmt else np.uint8
            for plane, value in zip(frame.planes, planes or (40 + 20 * index % 180, 128, 128), strict=True):
                np.frombuffer(plane, dtype)[:] = value
            frame.pts, frame.time_base = pts, Fraction(1, 1000)
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
        if sound:
            tone = av.AudioFrame.from_ndarray(np.sin(np.arange(12000, dtype="f4") / 20)[None], "flt", "mono")
            tone.sample_rate, tone.pts = 48000, 0
            file.mux([*sound.encode(tone), *sound.encode(None)])
    return path


def frames_of(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


def audio_of(path):
    with av.open(str(path)) as file:
        return [(packet.pts * packet.time_base, bytes(packet)) for packet in file.demux(audio=0) if packet.size]


def stored(frame):
    dtype = np.uint16 if "10" in frame.format.name else np.uint8
    return [int(np.frombuffer(plane, dtype)[0]) for plane in frame.planes]


@pytest.mark.parametrize(
    ("name", "times", "options"),
    [
        ("a.mp4", STEADY, {"audio": "aac"}),
        ("a.MOV", VARIABLE, {"audio": "pcm_s16le"}),
        ("a.m4v", VARIABLE, {"audio": "aac"}),
        ("a.mkv", VARIABLE, {"audio": "flac"}),
        ("a.webm", VARIABLE, {"audio": "libopus", "codec": "libvpx-vp9"}),
        ("a.ts", VARIABLE, {"audio": "aac"}),
        ("a.avi", STEADY, {"audio": "pcm_s16le", "codec": "mpeg4"}),
        ("a.m2ts", STEADY, {"audio": "ac3"}),
        ("a.3gp", STEADY, {"audio": "aac"}),
    ],
)
def test_frames_are_restored_with_timestamps_and_audio_kept(tmp_path, make_weights, name, times, options):
    source, output = write_clip(tmp_path / name, times, **options), tmp_path / "out" / name
    assert main(["restore", str(source), "-o", str(output.parent), "--model", str(make_weights())]) == 0
    before, after = frames_of(source), frames_of(output)
    assert len(after) == len(times) and [frame.time for frame in after] == [frame.time for frame in before]
    np.testing.assert_allclose([stored(f)[0] for f in after], [16 + 235 - stored(f)[0] for f in before], atol=2)
    assert audio_of(output) == audio_of(source) != []
    with av.open(str(source)) as original, av.open(str(output)) as result:
        assert abs(result.duration - original.duration) < 0.05 * av.time_base


@pytest.mark.parametrize(
    ("settings", "red_and_blue", "full"),
    [
        ({"colorspace": 1, "color_range": 1, "color_primaries": 1, "color_trc": 1}, (0.2126, 0.0722), False),
        ({"colorspace": 5, "color_range": 2}, (0.299, 0.114), True),
        ({"colorspace": 9, "color_range": 1, "color_trc": 18, "pix_fmt": "yuv420p10le"}, (0.2627, 0.0593), False),
        ({"size": (32, 1280)}, (0.2126, 0.0722), False),
        ({"size": (31, 47), "pix_fmt": "yuv444p"}, (0.299, 0.114), False),
    ],
)
def test_the_net_sees_true_rgb_and_colour_survives(tmp_path, settings, red_and_blue, full):
    step = 4 if "10" in settings.get("pix_fmt", "") else 1
    source = write_clip(tmp_path / "a.mp4", planes=(110 * step, 90 * step, 180 * step), **settings)
    seen = []
    restore_video(lambda pixels: seen.append(pixels) or pixels, source, tmp_path / "b.mp4")

    y, u, v = (110 / 255, -38 / 255, 52 / 255) if full else (94 / 219, -38 / 224, 52 / 224)
    kr, kb = red_and_blue
    red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    expected = [red, (y - kr * red - kb * blue) / (1 - kr - kb), blue]
    assert seen[-1].itemsize == (2 if step == 4 else 1)
    np.testing.assert_allclose(seen[-1][8, 8] / np.iinfo(seen[-1].dtype).max, expected, atol=0.006)
    before, after = frames_of(source)[0], frames_of(tmp_path / "b.mp4")[0]
    np.testing.assert_allclose(stored(after), stored(before), atol=step)
    for tag in ("colorspace", "color_range", "color_primaries", "color_trc", "width", "height"):
        assert getattr(after, tag) == getattr(before, tag), tag


@pytest.mark.parametrize("rotation", [90, -90])
def test_a_turned_clip_is_restored_upright_and_stays_turned(tmp_path, rotation):
    def darken_the_top(pixels):
        return pixels * (np.arange(len(pixels)) >= 16)[:, None, None]

    source = write_clip(tmp_path / "a.mp4", rotation=rotation, sample_aspect_ratio=Fraction(4, 3))
    restore_video(darken_the_top, source, tmp_path / "b.mp4")
    frame = frames_of(tmp_path / "b.mp4")[-1]
    shown = np.rot90(frame.to_ndarray(format="rgb24"), rotation // 90)  # FFmpeg's angle is anticlockwise
    assert frame.rotation == rotation and shown.shape == (48, 32, 3)
    assert shown[:14].max() < 10 and shown[18:].min() > 100
    with av.open(str(tmp_path / "b.mp4")) as result:
        assert result.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


def test_frames_reach_the_file_while_later_ones_are_restored(tmp_path, noise):
    sizes, output = [], tmp_path / "b.mp4"

    def restore(pixels):
        sizes.append(output.stat().st_size if output.exists() else 0)
        return noise(*pixels.shape, seed=len(sizes))

    restore_video(restore, write_clip(tmp_path / "a.mp4", range(0, 16000, 40), (64, 64)), output)
    assert sizes[-1] > output.stat().st_size / 2


@pytest.mark.parametrize(("name", "codec"), [("a.wmv", "wmv2"), ("a.mpg", "mpeg2video"), ("a.h264", "libx264")])
def test_old_and_bare_formats_are_found_and_restored(tmp_path, make_weights, name, codec):
    (tmp_path / "in").mkdir()
    before = frames_of(write_clip(tmp_path / "in" / name, codec=codec))
    assert main(["restore", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--model", str(make_weights())]) == 0
    after = frames_of(next((tmp_path / "out").glob(f"{name}*")))
    np.testing.assert_allclose([stored(f)[0] for f in after], [251 - stored(f)[0] for f in before], atol=3)


@pytest.mark.parametrize("codec", [None, "libx264", "mjpeg"])
@pytest.mark.parametrize("level", [8, 245])
def test_full_range_keeps_its_blacks_and_whites(tmp_path, level, codec):
    source = write_clip(tmp_path / "a.avi", codec="mjpeg", pix_fmt="yuvj420p", planes=(level, 128, 128))
    restore_video(np.copy, source, tmp_path / "b.avi", codec=codec)
    np.testing.assert_allclose(frames_of(tmp_path / "b.avi")[0].to_ndarray(format="rgb24"), level, atol=2)


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "libx264"), ("a.avi", "mpeg4")])
def test_what_is_left_of_a_cut_clip_is_restored_and_the_cut_named(tmp_path, make_weights, capsys, name, codec):
    source = write_clip(tmp_path / name, range(0, 20000, 40), codec=codec)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    for _ in range(2):  # a rerun does not pass it off as whole
        assert main(["restore", str(source), "-o", str(tmp_path / "out"), "--model", str(make_weights())]) == 1
        assert f"{name}: " in (message := capsys.readouterr().err) and "cut short" in message
    assert 100 < len(frames_of(tmp_path / "out" / name)) < 500


def test_a_damaged_frame_is_named_and_the_rest_keep_their_times(tmp_path):
    source = write_clip(tmp_path / "a.mp4", range(0, 1600, 40), gop_size=5, max_b_frames=0)
    with av.open(source) as file:
        place = [packet.pos for packet in file.demux()][13]
    content = bytearray(source.read_bytes())
    content[place : place + 8] = b"\xff" * 8
    source.write_bytes(content)
    assert "damaged" in next(iter(restore_video(np.copy, source, tmp_path / "b.mp4").damage))
    times = [frame.time for frame in frames_of(tmp_path / "b.mp4")]
    assert len(times) >= 38 and times[-1] == pytest.approx(1.56)


def test_joined_recordings_follow_each_other_in_step(tmp_path):
    part = write_clip(tmp_path / "part.ts", audio="mp2").read_bytes()
    (tmp_path / "a.ts").write_bytes(3 * part)
    assert not restore_video(np.copy, tmp_path / "a.ts", tmp_path / "b.ts").damage
    times, sound = [frame.time for frame in frames_of(tmp_path / "b.ts")], audio_of(tmp_path / "b.ts")
    assert len(times) == 18 and 0.039 < min(np.diff(times)) < max(np.diff(times)) < 0.15
    assert float(sound[-1][0]) - times[-1] == pytest.approx(0.03, abs=0.03)


def test_sound_that_the_container_cannot_hold_is_converted(tmp_path):
    report = restore_video(np.copy, write_clip(tmp_path / "a.mov", audio="pcm_alaw"), tmp_path / "b.mp4")
    assert list(report.notes) == ["its pcm_alaw sound was converted to aac"]
    with av.open(tmp_path / "b.mp4") as file:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    np.testing.assert_allclose(samples[2000:10000], np.sin(np.arange(2000, 10000) / 20), atol=0.15)


def test_interlaced_frames_reach_the_net_without_combs(tmp_path):
    with av.open(tmp_path / "a.ts", "w") as file:
        stream = file.add_stream("libx264", 25, {"crf": "4", "x264-params": "tff=1"}, width=96, height=32)
        for index in range(6):
            pixels = np.zeros((32, 96, 3), np.uint8)
            pixels[::2, : 12 * index + 8] = pixels[1::2, : 12 * index + 14] = 255
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode(None))
    seen = []
    restore_video(lambda pixels: seen.append(pixels) or pixels, tmp_path / "a.ts", tmp_path / "b.ts")
    assert len(seen) == 6 and np.ptp(seen[3][4:-4], axis=0).max() < 40
    assert np.diff([frame.time for frame in frames_of(tmp_path / "b.ts")]) == pytest.approx(0.04)


def test_chapters_and_attachments_are_kept_and_losses_named(tmp_path):
    chapter = {"id": 1, "start": 0, "end": 200, "time_base": Fraction(1, 1000), "metadata": {"title": "One"}}
    with av.open(tmp_path / "a.mkv", "w") as file:
        stream = file.add_stream("ffv1", 25, width=16, height=16, pix_fmt="yuva420p")
        file.add_attachment("font.ttf", "font/ttf", b"glyphs")
        file.set_chapters([chapter])
        file.mux([*stream.encode(av.VideoFrame(16, 16, "yuva420p")), *stream.encode(None)])
    assert list(restore_video(np.copy, tmp_path / "a.mkv", tmp_path / "b.mkv").notes) == [
        "not carried over: transparency"
    ]
    with av.open(tmp_path / "b.mkv") as file:
        assert file.chapters()[0]["metadata"] == {"title": "One"} and file.streams.attachments[0].data == b"glyphs"


@pytest.mark.parametrize(
    ("encoding", "message"),
    [({"codec": "x264"}, "no video encoder 'x264'"), ({"codec": "ffv1", "preset": "slow"}, "takes no --preset")],
)
def test_bad_encodings_are_named(tmp_path, encoding, message):
    with pytest.raises(UnmurkError, match=message):
        restore_video(np.copy, write_clip(tmp_path / "a.mkv"), tmp_path / "b.mkv", **encoding)


def test_a_pipe_gives_frames_before_its_input_ends(tmp_path):
    content = write_clip(tmp_path / "a.nut", range(0, 8000, 40), codec="ffv1").read_bytes()
    command = [sys.executable, "-m", "unmurk", "restore", "-", "-o", "-", "--model", "dehaze", "--strength", "0"]
    with (
        (tmp_path / "b.mkv").open("wb") as file,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file) as child,
    ):
        child.stdin.write(content[: len(content) * 3 // 4])
        child.stdin.flush()
        deadline = time.monotonic() + 120
        while (tmp_path / "b.mkv").stat().st_size < 3000:
            assert child.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        child.stdin.write(content[len(content) * 3 // 4 :])
    assert child.returncode == 0
    before, after = ([stored(frame)[0] for frame in frames_of(tmp_path / name)] for name in ("a.nut", "b.mkv"))
    np.testing.assert_allclose(after, before, atol=3)


def test_a_playlist_is_not_followed(tmp_path):
    write_clip(tmp_path / "private.mp4")
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    with pytest.raises(UnmurkError, match=r"a\.mp4"):
        restore_video(np.invert, tmp_path / "a.mp4", tmp_path / "b.mp4")


def test_a_title_in_an_old_encoding_does_not_stop_it(tmp_path):
    with av.open(write_clip(tmp_path / "plain.mkv")) as plain, av.open(tmp_path / "a.mkv", "w") as titled:
        titled.metadata["title"] = "cafe"
        copy = titled.add_stream_from_template(plain.streams.video[0])
        for packet in filter(lambda packet: packet.size, plain.demux()):
            packet.stream = copy
            titled.mux(packet)
    (tmp_path / "a.mkv").write_bytes((tmp_path / "a.mkv").read_bytes().replace(b"cafe", "café".encode("latin-1")))
    restore_video(np.invert, tmp_path / "a.mkv", tmp_path / "b.mkv")
    assert len(frames_of(tmp_path / "b.mkv")) == len(STEADY)
