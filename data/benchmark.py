"""`unmurk bench loader`: training crops from 1280×720 PNG pairs, against BasicSR's dataset and its LMDB script."""

import io
import os
import random
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
import skimage.data
import torch
from basicsr.utils.lmdb_util import make_lmdb_from_imgs

from unmurk.bench.row import Row
from unmurk.discovery.registry import DATASETS
from unmurk.images import write_image
from unmurk.support.timing import best_seconds

from .preparing import Preparer

PAIRS = 24
HEIGHT, WIDTH = 720, 1280
SIDES = ("lq", "gt")
TRAINING = {"phase": "train", "scale": 1, "gt_size": 256, "use_hflip": True, "use_rot": True}


def run() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        root = Path(folder)
        _write_pairs(root)
        store = root / "ours" / "pairs.lmdb"

        prepare = partial(Preparer(skip_bad=False, tile_jpeg=False).folders, root / "lq", root / "gt", store)
        ours = _seconds_to_build(prepare, store.parent)
        theirs = min(
            _seconds_to_build(partial(_build_with_basicsr, root, parallel), root / "theirs")
            for parallel in (False, True)
        )
        yield Row(f"Build an LMDB of {PAIRS} pairs, 1280×720", ours, theirs, "BasicSR's script")
        yield Row("Size of that LMDB", _megabytes(store), _megabytes(root / "lq", root / "gt"), "the PNGs", "MB")

        folders = {f"dataroot_{side}": str(root / side) for side in SIDES}
        databases = {f"dataroot_{side}": str(root / "theirs" / f"{side}.lmdb") for side in SIDES}
        with _one_thread():
            theirs = min(
                _seconds_per_sample("PairedImageDataset", io_backend={"type": "disk"}, **folders),
                _seconds_per_sample("PairedImageDataset", io_backend={"type": "lmdb"}, **databases),
            )
            floats = _seconds_per_sample("PairedDataset", dataroot=store)
            integers = _seconds_per_sample("PairedDataset", dataroot=store, as_integers=True)
        yield Row("Load a pair of 256² crops as floats, one core", floats, theirs, "PairedImageDataset")
        yield Row("Load a pair of 256² crops for RestorationModel, one core", integers, theirs, "PairedImageDataset")


def _write_pairs(root: Path) -> None:
    """Mosaics of photos at their own resolution, since enlarged ones would compress unfairly well."""
    photos = [skimage.data.astronaut(), skimage.data.coffee(), skimage.data.rocket(), skimage.data.chelsea()]
    rng = np.random.default_rng(0)
    for number in range(PAIRS):
        mosaic = np.vstack([np.hstack([photos[i][:300, :450] for i in rng.integers(0, 4, 4)]) for _ in range(3)])
        clean = mosaic[number : number + HEIGHT, 7 * number : 7 * number + WIDTH]
        blurred = cv2.blur(clean, (9, 3)) + rng.normal(0, 2, clean.shape)
        write_image(root / "gt" / f"{number}.png", clean)
        write_image(root / "lq" / f"{number}.png", blurred.round().clip(0, 255).astype(np.uint8))


def _build_with_basicsr(root: Path, parallel: bool) -> None:
    keys = [str(number) for number in range(PAIRS)]
    for side in SIDES:
        make_lmdb_from_imgs(
            str(root / side),
            str(root / "theirs" / f"{side}.lmdb"),
            [f"{key}.png" for key in keys],
            keys,
            multiprocessing_read=parallel,
            n_thread=os.cpu_count(),
        )


def _seconds_to_build(build: Callable[[], None], out: Path) -> float:
    def afresh() -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            build()

    return best_seconds(afresh, budget=0)


def _seconds_per_sample(kind: str, **options: Any) -> float:
    dataset = DATASETS.find(kind)(TRAINING | options)
    random.seed(0)

    def epoch() -> None:
        for index in range(PAIRS):
            dataset[index]

    return best_seconds(epoch) / PAIRS


def _megabytes(*folders: Path) -> float:
    return sum(file.stat().st_size for folder in folders for file in folder.iterdir()) / 1e6


@contextmanager
def _one_thread() -> Iterator[None]:
    """As in a loader's worker."""
    torch_threads, opencv_threads = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(opencv_threads)
