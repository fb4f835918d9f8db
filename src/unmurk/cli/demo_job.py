"""A whole job in miniature, through the same commands that a user would type."""

import itertools
import shlex
from contextlib import chdir
from importlib import resources
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from unmurk.cli import main
from unmurk.errors import UnmurkError
from unmurk.images import read_rgb, to_tensor, write_image
from unmurk.images.arrays import Pixels
from unmurk.metrics.scoring import Scorer

# Files inside scikit-image's wheel, so nothing is downloaded. No two show the same scene.
TRAINING_PHOTOS = ("astronaut.png", "motorcycle_left.png", "rocket.jpg", "ihc.png")
UNSEEN_PHOTOS = ("coffee.png", "chelsea.png")

SHORT_SIDE = 256
HAZE = "haze: {density: [1.5, 2.5], airlight: [0.8, 0.95], tint: 0}"
PICTURE = "before_after.png"


def run_demo(output: Path, seed: int, iterations: int | None) -> int:
    folder = _new_folder(output)
    haze = ["-d", HAZE, "--seed", str(seed)]
    settings = [f"manual_seed={seed}", *([] if iterations is None else [f"train:total_iter={iterations}"])]
    weights = "experiments/demo/models/net_g_latest.safetensors"
    commands = [
        ["synth", "train/clean", "-o", "train/hazy", "--copies", "8", *haze],
        ["synth", "unseen/clean", "-o", "unseen/hazy", *haze],
        ["prepare", "--lq", "train/hazy", "--gt", "train/clean", "train.lmdb"],
        ["train", "-opt", "demo.yml", "--force_yml", *settings],
        ["restore", "unseen/hazy", "-o", "unseen/restored", "--model", weights],
    ]
    print(f"Working in {folder}.")
    with chdir(folder):
        _write_clean_photos()
        for command in commands:
            print(f"\n$ unmurk {shlex.join(command)}", flush=True)
            if status := main(command):
                return status
        _report()
    print(f"Before and after: {folder / PICTURE}")
    return 0


def _new_folder(output: Path) -> Path:
    """`run-1`, `run-2`, ...: the first that does not exist, so that nothing is ever replaced."""
    number = 1
    try:
        output.mkdir(parents=True, exist_ok=True)
        while True:
            try:
                (folder := output / f"run-{number}").mkdir()
                return folder
            except FileExistsError:
                number += 1
    except OSError as error:
        raise UnmurkError(f"Cannot make a folder in {output}: {error.strerror}. Choose another with -o.") from error


def _bundled_photo(file: str) -> Pixels:
    photo = Image.fromarray(read_rgb(Path(str(resources.files("skimage") / "data" / file))))
    return np.asarray(ImageOps.cover(photo, (SHORT_SIDE, SHORT_SIDE)))


def _write_clean_photos() -> None:
    for file in TRAINING_PHOTOS:
        photo = _bundled_photo(file)
        # From so few photos a net would learn their colours. Shuffled channels leave it only the haze to go by.
        for order in itertools.permutations(range(3)):
            channels = "".join("rgb"[channel] for channel in order)
            write_image(Path(f"train/clean/{Path(file).stem}-{channels}.png"), photo[:, :, order])
    for file in UNSEEN_PHOTOS:
        write_image(Path("unseen/clean", file), _bundled_photo(file))


def _report() -> None:
    """Print the scores of the files as they were saved, and draw a row for each photo."""
    scorer = Scorer()
    gains, rows = [], []
    print("\nPSNR on photos that the net has not seen:")
    for file in UNSEEN_PHOTOS:
        hazy, restored, clean = (read_rgb(Path("unseen", kind, file)) for kind in ("hazy", "restored", "clean"))
        before, after = (scorer.score(to_tensor(image), to_tensor(clean))["psnr"] for image in (hazy, restored))
        print(f"  {file:12} hazy {before:.2f} dB, restored {after:.2f} dB")
        gains.append(after - before)
        panels = {f"hazy, {before:.1f} dB": hazy, f"restored, {after:.1f} dB": restored, "original": clean}
        rows.append(np.hstack([_panel(image, caption) for caption, image in panels.items()]))
    write_image(Path(PICTURE), np.vstack(rows))
    print(f"Mean gain: {fmean(gains):+.2f} dB")


def _panel(image: Pixels, caption: str) -> Pixels:
    photo = ImageOps.fit(Image.fromarray(image), (SHORT_SIDE * 3 // 2, SHORT_SIDE))
    panel = ImageOps.expand(photo, (4, 28, 4, 4), fill="white")
    ImageDraw.Draw(panel).text((6, 6), caption, fill="black", font_size=16)
    return np.asarray(panel)
