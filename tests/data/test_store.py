import json
import os
import shutil
import signal
import struct
import subprocess
import sys
from pathlib import Path

import lmdb
import numpy as np
import pytest
import skimage.data
import zstandard
from filelock import FileLock
from miniatures import picture, save

from unmurk import UnmurkError
from unmurk.cli import main
from unmurk.data import building, prepare_lmdb
from unmurk.data.datasets import PairedDataset
from unmurk.data.store import Store
from unmurk.images import read_rgb


def command(root, name="pairs.lmdb"):
    return ["prepare", "--lq", str(root / "lq"), "--gt", str(root / "gt"), str(root / name)]


def entries(path):
    with lmdb.open(str(path), readonly=True, lock=False) as environment, environment.begin() as transaction:
        return dict(transaction.cursor())


def size(*folders):
    return sum(file.stat().st_size for folder in folders for file in folder.iterdir())


@pytest.fixture
def encoded(monkeypatch):
    """The images that have been encoded."""
    images, encode = [], building.encode_tiles
    monkeypatch.setattr(building, "encode_tiles", lambda image: images.append(image) or encode(image))
    return images


def write_by_the_manual(path, image, version=1):
    """Version 1 as docs/datasets.md specifies it. Never change this: stores that users hold must go on opening."""
    height, width, _ = image.shape
    padded = np.zeros((-(-height // 64) * 64, -(-width // 64) * 64, 3), np.int64)
    padded[:height, :width] = image
    red, green, blue = padded.transpose(2, 0, 1)
    samples = np.stack([red - green, green, blue - green]) % 256**image.itemsize
    planes = np.concatenate([samples // 256**byte % 256 for byte in range(image.itemsize)])
    frames = [
        zstandard.compress(np.diff(planes[:, y : y + 64, x : x + 64], axis=1, prepend=0).astype(np.uint8).tobytes())
        for y in range(0, height, 64)
        for x in range(0, width, 64)
    ]
    offsets = np.cumsum([0, *map(len, frames)])
    value = b"T" + struct.pack(f"<{3 + len(offsets)}I", height, width, image.itemsize, *offsets) + b"".join(frames)
    meta = {"format": "unmurk-pairs", "version": version, "pairs": 1, "sides": ["lq"], "bits": 8 * image.itemsize}
    meta |= {"subsets": {}, "layout": None, "fingerprint": ""}
    pair = {"name": "a", "subset": None, "height": height, "width": width}
    pair["lq"] = {"file": "a.png", "image": "f0", "border": 0}
    with lmdb.open(str(path)) as environment, environment.begin(write=True) as transaction:
        transaction.put(b"meta", json.dumps(meta).encode())
        transaction.put(b"pair/0000000000", json.dumps(pair).encode())
        transaction.put(b"image/f0", value)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_reads_version_1(dtype, tmp_path):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (70, 130, 3), dtype)
    write_by_the_manual(tmp_path / "old.lmdb", image)
    assert np.array_equal(Store(tmp_path / "old.lmdb").load(0).images["lq"], image)


def test_refuses_a_later_version(tmp_path):
    write_by_the_manual(tmp_path / "new.lmdb", picture("a", 8, 8), version=2)
    with pytest.raises(UnmurkError, match="newer unmurk"):
        Store(tmp_path / "new.lmdb")


@pytest.mark.parametrize(
    ("suffix", "flags", "most"), [(".png", [], 1.2), (".jpg", [], 1.2), (".jpg", ["--tile-jpeg"], 9)]
)
def test_size_against_the_files(suffix, flags, most, tmp_path):
    for name in ("astronaut", "coffee", "rocket"):
        photo = getattr(skimage.data, name)()
        save(tmp_path / f"gt/{name}{suffix}", photo)
        save(tmp_path / f"lq/{name}{suffix}", photo // 2 + 90)
    assert main([*command(tmp_path), *flags]) == 0
    assert size(tmp_path / "pairs.lmdb") < most * size(tmp_path / "lq", tmp_path / "gt")
    kinds = {value[:1] for key, value in entries(tmp_path / "pairs.lmdb").items() if key.startswith(b"image/")}
    assert kinds == {b"F" if suffix == ".jpg" and not flags else b"T"}
    assert np.array_equal(
        Store(tmp_path / "pairs.lmdb").load(1).images["gt"], read_rgb(tmp_path / f"gt/coffee{suffix}")
    )


def test_a_shared_clean_image_is_held_once_even_under_several_names(tmp_path):
    for name in ("a_1", "a_2", "b_1"):
        save(tmp_path / f"lq/{name}.png", picture(name, 20, 20))
        save(tmp_path / f"gt/{name[0]}.png", picture("clean", 20, 20))
    assert main(command(tmp_path)) == 0
    assert sum(key.startswith(b"image/") for key in entries(tmp_path / "pairs.lmdb")) == 4


def test_a_black_first_image_does_not_limit_the_size(tmp_path):
    for side in ("lq", "gt"):
        save(tmp_path / f"{side}/0.png", np.zeros((900, 900, 3), np.uint8))
    rng = np.random.default_rng(0)
    for name in [f"{side}/{number}.png" for side in ("lq", "gt") for number in (1, 2, 3)]:
        save(tmp_path / name, rng.integers(0, 256, (900, 900, 3), np.uint8))
    assert main(command(tmp_path)) == 0
    assert size(tmp_path / "pairs.lmdb") > 14e6  # LMDB's map starts at 10 MiB


KILLED_HALF_WAY = """
import itertools, os, signal, sys
from unmurk.cli import main
from unmurk.data import building

encode, calls = building.encode_tiles, itertools.count()
building._BATCH_SECONDS = 0
building.encode_tiles = lambda image: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == 30 else encode(image)
main(sys.argv[1:])
"""


def test_a_killed_build_never_opens_and_resumes_to_the_same_content(write_pairs, encoded):
    root = write_pairs(20)
    assert subprocess.run([sys.executable, "-c", KILLED_HALF_WAY, *command(root)]).returncode == -signal.SIGKILL
    with pytest.raises(UnmurkError, match="not finished"):
        PairedDataset({"dataroot": root / "pairs.lmdb"})
    with pytest.raises(UnmurkError, match="not a finished"):
        Store(root / "pairs.lmdb.partial")

    save(root / "lq/0.png", picture("changed meanwhile", 40, 48))
    assert main(command(root)) == 0
    assert 10 < len(encoded) < 40
    assert main(command(root, "at once.lmdb")) == 0
    assert entries(root / "pairs.lmdb") == entries(root / "at once.lmdb")
    assert not (root / "pairs.lmdb.partial").exists()


def test_mending_a_truncated_jpeg_costs_only_that_file(write_pairs, encoded, capsys):
    root = write_pairs(3)
    save(root / "gt/x.png", picture("x", 90, 90))
    whole = save(root / "lq/x.jpg", picture("y", 90, 90)).read_bytes()
    (root / "lq/x.jpg").write_bytes(whole[: len(whole) // 2])
    assert main(command(root)) == 1
    assert "x.jpg" in capsys.readouterr().err
    assert not (root / "pairs.lmdb").exists()
    (root / "lq/x.jpg").write_bytes(whole)
    encoded.clear()
    assert main(command(root)) == 0
    assert (len(Store(root / "pairs.lmdb")), encoded) == (4, [])


def test_nothing_is_ever_replaced(write_pairs, encoded, capsys):
    root = write_pairs(2)
    assert main(command(root)) == 0
    before = (root / "pairs.lmdb/data.mdb").read_bytes()
    assert main(command(root)) == 0
    save(root / "gt/1.png", picture("retouched", 40, 48))
    assert main(command(root)) == 1
    assert "not made from these files" in capsys.readouterr().err
    assert (len(encoded), (root / "pairs.lmdb/data.mdb").read_bytes()) == (4, before)


def test_two_builds_do_not_share_a_store(write_pairs, capsys):
    root = write_pairs(1)
    with FileLock(root / "pairs.lmdb.partial/build.lock"):
        assert main(command(root)) == 1
    assert "Another process" in capsys.readouterr().err


def test_reading_writes_nothing(write_pairs):
    root = write_pairs(2)
    assert main(command(root)) == 0
    store = root / "pairs.lmdb"
    (store / "data.mdb").chmod(0o444)
    store.chmod(0o555)
    assert len(list(PairedDataset({"dataroot": store}))) == 2
    assert [file.name for file in store.iterdir()] == ["data.mdb"]
    store.chmod(0o755)


def test_a_copy_that_was_cut_short_is_an_error_not_a_crash(write_pairs):
    root = write_pairs(9)
    assert main(command(root)) == 0
    shutil.copytree(root / "pairs.lmdb", root / "copy.lmdb")
    os.truncate(root / "copy.lmdb/data.mdb", size(root / "copy.lmdb") // 2)
    with pytest.raises(UnmurkError, match=r"copy\.lmdb"):
        Store(root / "copy.lmdb")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("out", "Give either"),
        ("lq out --lq lq", "Give either"),
        ("--lq lq --gt gt out", "should end in .lmdb"),
        ("lq out.lmdb", "name a folder"),
        ("--lq lq --gt missing out.lmdb", "missing"),
        ("--lq lq --gt empty out.lmdb", "no images in empty"),
        ("--lq lq --gt lq out.lmdb", "are both lq"),
        ("--lq lq --gt gt lq/0.png/out.lmdb", "Cannot write"),
        ("empty out", "unpack them first"),
        ("lq/0.png out", "0.png"),
    ],
)
def test_bad_commands(words, message, write_pairs, monkeypatch, capsys):
    monkeypatch.chdir(write_pairs(1))
    Path("empty").mkdir()
    assert main(["prepare", *words.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(Path().glob("out*"))


def test_the_script_runs_without_torch(write_pairs):
    root = write_pairs(2)
    script = [sys.executable, "-X", "importtime", prepare_lmdb.__file__]
    run = subprocess.run([*script, *command(root)[1:]], capture_output=True, text=True, cwd=root)
    assert run.returncode == 0, run.stderr[-2000:]
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "lmdb" in imported
    assert "torch" not in imported
    assert len(Store(root / "pairs.lmdb")) == 2


@pytest.mark.parametrize("word", [b'"sides"', b'"height"', b'"file":', b"pair/0000000001", b"image/"])
def test_damage_is_one_clear_error(write_pairs, word):
    root = write_pairs(3)
    assert main(command(root)) == 0
    shutil.copytree(root / "pairs.lmdb", root / "copy.lmdb")
    file = root / "copy.lmdb/data.mdb"
    file.write_bytes(file.read_bytes().replace(word, b"#" * len(word)))
    with pytest.raises(UnmurkError, match=r"copy\.lmdb.*damaged"):
        [Store(root / "copy.lmdb").load(index) for index in range(3)]


def test_a_full_disk_is_called_that(write_pairs, monkeypatch, capsys):
    def commit(writer):
        raise lmdb.Error("mdb_txn_commit: Input/output error")

    monkeypatch.setattr("unmurk.data.building._Writer.commit", commit)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: type("Usage", (), {"free": 0}))
    assert main(command(write_pairs(2))) == 1
    assert "the disk is full" in capsys.readouterr().err
