import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

import unmurk
from unmurk.cli import main
from unmurk.images import read_photo, write_image
from unmurk.inference import batch
from unmurk.inference.jobs import plan_jobs
from unmurk.inference.ledger import FILE_NAME, Ledger, Origin
from unmurk.weights import Weights, save_weights


@pytest.fixture
def restore(make_weights, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    default = make_weights()

    def run(*words, output="out", model=default):
        status = main(["restore", *map(str, words), "-o", output, "--model", str(model)])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def photo(noise):
    def write(name, seed=0):
        write_image(Path(name), pixels := noise(12, 17, 3, seed=seed))
        return pixels

    return write


def listing(folder="out"):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.stem != Path(FILE_NAME).stem)
    return sorted(path.relative_to(folder).as_posix() for path in files)


def test_a_tree_is_mirrored_with_each_kind_of_pixel(restore, noise):
    images = {
        "grey.png": noise(9, 7),
        "a/b/deep 1.5.TIF": noise(9, 7, 3, dtype=np.uint16),
        "a/été.webp": noise(9, 7, 3),
        "a/été.bmp": noise(9, 7, 3, seed=1),
    }
    for name, pixels in images.items():
        write_image(Path("in", name), pixels)
    Path("in/Thumbs.db").touch()
    assert restore("in") == (0, "out: 4 restored\n", "")
    assert listing() == sorted(images)
    for name, pixels in images.items():
        np.testing.assert_array_equal(read_photo(Path("out", name)).pixels, ~pixels, strict=True)


def test_a_phone_photo_is_upright_with_its_profile(restore, noise):
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif.update({274: 6, 306: "2020:01:02 03:04:05"})
    Image.fromarray(noise(4, 6, 3)).resize((48, 32)).save("a.JPG", exif=exif, icc_profile=profile)
    assert restore("a.JPG")[0] == 0
    with Image.open("out/a.JPG") as result, Image.open("a.JPG") as original:
        assert (result.format, result.info["icc_profile"]) == ("JPEG", profile)
        assert dict(result.getexif()) == {274: 1, 306: "2020:01:02 03:04:05"}
        assert np.abs(np.array(result, int) - ~np.array(ImageOps.exif_transpose(original))).mean() < 2


def test_outputs_never_share_a_name(restore, photo):
    for seed, name in enumerate(["x/a.jpg", "x/a.png", "x/b.bmp", "y/b.bmp"]):
        photo(name, seed)
    restore("x", "--format", "png", output="one")
    assert listing("one") == ["a.jpg.png", "a.png", "b.png"]
    assert {read_photo(path).format for path in Path("one").glob("*.png")} == {"PNG"}
    restore("x/a.jpg", "x/b.bmp", "y/b.bmp", "y/../y/b.bmp", output="two")
    assert listing("two") == ["a.jpg", "x/b.bmp", "y/b.bmp"]
    restore("x", "y", output="three")
    assert listing("three") == ["x/a.jpg", "x/a.png", "x/b.bmp", "y/b.bmp"]


def test_a_side_by_side_picture(restore, photo):
    pixels = photo("a.png")
    restore("a.png")
    assert restore("a.png", "--side-by-side")[1] == "out: 1 restored\n"
    np.testing.assert_array_equal(Image.open("out/a.side-by-side.png"), np.hstack([pixels, ~pixels]))


@pytest.mark.parametrize(("source", "output"), [("in", "in"), ("in/a.png", "in"), ("in/a.png", "link"), ("in", "link")])
def test_an_input_is_never_overwritten(restore, photo, source, output):
    pixels = photo("in/a.png")
    Path("link").symlink_to("in")
    status, _, error = restore(source, output=output)
    assert status == 1 and "another output folder" in error
    np.testing.assert_array_equal(Image.open("in/a.png"), pixels)


def test_results_inside_the_input_folder_are_not_inputs(restore, photo):
    photo("in/a.png")
    restore("in", output="in/out")
    assert restore("in", output="in/out")[1] == "in/out: 1 already done\n"


def test_a_rerun_skips_only_the_same_model_settings_and_input(restore, photo, make_weights):
    photo("in/a.png"), photo("in/b.png", 1)
    restore("in")
    assert restore("in")[1] == "out: 2 already done\n"
    changed = photo("in/a.png", 2)
    earlier = Path("out/a.png").read_bytes()
    status, _, error = restore("in")  # as with a reused card: the result may be the only copy of the earlier photo
    assert status == 1 and "--overwrite" in error and Path("out/a.png").read_bytes() == earlier
    assert restore("in", "--overwrite")[1] == "out: 1 restored, 1 already done\n"
    np.testing.assert_array_equal(Image.open("out/a.png"), ~changed)
    Path("out/b.png").unlink()
    assert restore("in")[1] == "out: 1 restored, 1 already done\n"
    assert restore("in", "--mode", "local")[1] == "out: 2 restored\n"
    make_weights(white=0.5)  # the same file name
    assert restore("in")[1] == "out: 2 restored\n"
    make_weights(white=1.0)
    assert restore("in")[1] == "out: 2 restored\n"


def test_foreign_edited_and_other_results_are_left_alone(restore, photo):
    photo("day1/edited.png"), photo("day1/taken.png")
    restore("day1")
    photo("out/edited.png", 1), photo("out/foreign.png", 2)
    before = {name: Path("out", name).read_bytes() for name in listing()}
    photo("day2/edited.png"), photo("day2/foreign.png"), photo("day2/taken.png", 3), photo("day2/new.png")
    status, summary, errors = restore("day2")
    assert (status, summary) == (1, "out: 1 restored, 3 failed\n")
    assert all(name in errors and Path("out", name).read_bytes() == content for name, content in before.items())


def test_bad_files_are_named_while_the_rest_complete(restore, photo, noise):
    for name in "acdfh":
        photo(f"in/{name}.png")
    Path("in/b.png").write_bytes(Path("in/a.png").read_bytes()[:200])
    write_image(Path("in/e.png"), noise(5, 5, 4))  # fails when it is written as JPEG
    Image.new("L", (4, 4)).save("in/g.tif", save_all=True, append_images=[Image.new("L", (4, 4))])
    Path("in/i.mp4").write_text("not a video")
    status, summary, errors = restore("in", "absent.jpg", "--format", "jpg")
    assert (status, summary) == (1, "out: 5 restored, 5 failed\n")
    assert len(errors.splitlines()) == 5
    assert all(name in errors for name in ["b.png", "e.png", "g.tif", "i.mp4", "absent.jpg"])
    assert listing() == [f"in/{name}.jpg" for name in "acdfh"]


@pytest.mark.parametrize(
    ("words", "options", "message"),
    [
        (["empty"], {}, "empty holds no photos"),
        (["a.png"], {"output": "a.png"}, "is a file"),
        (["a.png"], {"output": "a.png/out"}, "Cannot write"),
        (["a.png"], {"model": "lowlihgt"}, "'lowlihgt' is neither"),
        (["a.png"], {"model": "a.png"}, "not safetensors"),
    ],
)
def test_bad_arguments_get_one_message(restore, photo, words, options, message):
    photo("a.png"), Path("empty").mkdir()
    status, _, error = restore(*words, **options)
    assert status == 1 and message in error and error.count("\n") == 1


def test_a_record_cut_short_by_a_crash(restore, photo):
    photo("in/a.png")
    restore("in")
    with Path("out", FILE_NAME).open("a") as record:
        record.write('\n{"format_version": 1, "out')
    photo("in/b.png")
    assert restore("in")[1] == "out: 1 restored, 1 already done\n"
    assert restore("in")[1] == "out: 2 already done\n"


def test_reading_and_writing_overlap_with_the_net(tmp_path, photo, monkeypatch):
    """The net's work on the second photo ends only once the first is being written and the third read."""
    for name in "abc":
        photo(tmp_path / f"in/{name}.png")
    together, calls = threading.Barrier(3, timeout=60), []

    def meeting(function, call):
        def wrapped(*arguments):
            calls.append(function)
            if calls.count(function) == call:
                together.wait()
            return function(*arguments)

        return wrapped

    monkeypatch.setattr(batch, "encode_photo", meeting(batch.encode_photo, 1))
    monkeypatch.setattr(batch, "read_still", meeting(batch.read_still, 3))
    restore = meeting(np.invert, 2)
    restore.choose = lambda pixels: {"": restore}
    restore.describe = lambda height, width: "whole"
    work = batch.Batch(restore, Ledger(tmp_path / "out"), "recipe")
    work.run(plan_jobs([tmp_path / "in"], tmp_path / "out"))
    assert work.outcomes == {"restored": 3}


def test_a_result_that_another_run_makes_meanwhile_is_kept(tmp_path):
    first, second, output = Ledger(tmp_path), Ledger(tmp_path), tmp_path / "a.png"
    origin = Origin("place", "photo", "recipe")
    with first.running(), second.running():
        with (
            pytest.raises(unmurk.UnmurkError, match="another input"),
            first.writing(output, Origin("x", "y", "z"), {}) as late,
        ):
            late.write_bytes(b"late")
            with second.writing(output, origin, {}) as early:
                early.write_bytes(b"early")
        assert output.read_bytes() == b"early"
        assert first.is_finished(output, origin)


KILLED = """
import os, pathlib
from unmurk.inference.ledger import Ledger, Origin
ledger = Ledger(pathlib.Path("out"))
with ledger.running(), ledger.writing(pathlib.Path("out/deep/a.mp4"), Origin("", "", ""), {}) as partial:
    partial.write_bytes(b"half")
    os._exit(9)
"""


def test_a_killed_runs_partial_file_goes_and_a_live_ones_stays(restore, photo):
    photo("a.png")
    subprocess.run([sys.executable, "-c", KILLED])
    assert len([*Path("out/deep").iterdir()]) == 1
    live = Ledger(Path("out"))
    with live.running(), live.writing(Path("out/b.png"), Origin("", "", ""), {}) as partial:
        partial.write_bytes(b"under way")
        restore("a.png")
    assert listing() == ["a.png", "b.png"]


def test_every_real_photo_restores(restore, real_data):
    assert restore(real_data / "photos")[0] == 0
    assert listing() == listing(real_data / "photos")


def test_restoring_imports_nothing_slow(tmp_path, photo):
    network = {"type": "FreANet", "width": 8, "depths": [1, 1, 1], "units": 1}
    net = unmurk.create("FreANet", width=8, depths=[1, 1, 1], units=1)
    save_weights(Weights(network, net.state_dict()), tmp_path / "net.safetensors")
    photo(tmp_path / "a.png")
    script = """
import sys
from unmurk.cli import main
assert main(["restore", "a.png", "-o", "out", "--model", "net.safetensors", "--device", "cpu"]) == 0
print({"basicsr", "torchvision", "torch._dynamo", "triton", "av", "flask"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["out: 1 restored", "set()"], done.stderr
