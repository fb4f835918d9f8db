"""`unmurk synth`"""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path
from threading import Semaphore
from typing import TYPE_CHECKING

from unmurk.errors import UnmurkError

if TYPE_CHECKING:
    from unmurk.images.arrays import Pixels

LARGE_PIXELS = 2_500_000
"""Photos over this take turns, so that a machine with many cores does not run out of memory."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("clean", type=Path, metavar="CLEAN", help="a folder of clean photos, or one photo")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="OUT_DIR", help="the folder for the PNGs")
    parser.add_argument(
        "-d",
        "--degradation",
        required=True,
        action="append",
        metavar="NAME",
        help="haze, varied_haze, night_haze, low_light, motion_blur, missed_focus, defocus_blur, snow, raindrops, "
        "rain_streaks, noise, jpeg, graded, overcast, nightfall, patterned, blank, or a plugin's. "
        "With arguments: 'snow: {density: [500, 2000]}'. Given several times, each image draws one",
    )
    parser.add_argument("--copies", type=int, default=1, metavar="N", help="images to make of each photo (default: 1)")
    parser.add_argument("--untouched", type=float, default=0, metavar="SHARE", help="to leave clean (default: 0)")
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same images (default: 0)")
    parser.add_argument("--overwrite", action="store_true", help="replace images that are already in OUT_DIR")


def run(arguments: Namespace) -> int:
    import psutil

    from unmurk.config.plain_yaml import parse
    from unmurk.images import read_rgb, write_image
    from unmurk.support.progress import track
    from unmurk.support.threads import in_threads

    from .degradations.mix import BYTES_PER_PIXEL, MAX_PIXELS, Mix, copy_name, generator_for

    if arguments.copies < 1:
        raise UnmurkError("--copies must be 1 or more")
    mix = Mix([parse(text, f"--degradation {text!r}") for text in arguments.degradation], arguments.untouched)
    jobs = [
        (photo, copy_name(name, copy, arguments.copies))
        for name, photo in _photos_by_name(arguments.clean).items()
        for copy in range(arguments.copies)
    ]
    targets = {name: arguments.output / f"{name}.png" for _, name in jobs}
    _check_targets(arguments, photos={photo for photo, _ in jobs}, targets=list(targets.values()))
    turns = Semaphore(max(1, psutil.virtual_memory().available // (BYTES_PER_PIXEL * MAX_PIXELS)))

    def make(job: tuple[Path, str]) -> str | UnmurkError:
        photo, name = job
        try:
            clean = read_rgb(photo)
        except UnmurkError as error:
            return error
        try:
            with turns if clean.size > 3 * LARGE_PIXELS else nullcontext():
                kind, degraded = mix(clean, generator_for(arguments.seed, name))
        except UnmurkError as error:
            return UnmurkError(f"{photo}: {error}")
        if arguments.overwrite or not targets[name].exists():
            write_image(targets[name], degraded)
        elif not _holds(targets[name], degraded):
            raise UnmurkError(f"{targets[name]} exists. Choose another output folder, or add --overwrite.")
        return kind

    # An interrupted run goes on. What it left is checked first, so that no other run's images get ours beside them.
    done = [] if arguments.overwrite else [job for job in jobs if targets[job[1]].exists()]
    outcomes = list(in_threads(make, done))
    jobs = sorted(set(jobs) - set(done))
    outcomes += list(track(in_threads(make, jobs), "Degrading", len(jobs)))
    failures = dict.fromkeys(str(outcome) for outcome in outcomes if isinstance(outcome, UnmurkError))
    for failure in failures:
        print(f"unmurk: error: {failure}", file=sys.stderr)
    counts = Counter(outcome if isinstance(outcome, str) else "failed" for outcome in outcomes)
    print(f"{arguments.output}: {', '.join(f'{count} {kind}' for kind, count in counts.most_common())}")
    return 1 if failures else 0


def _photos_by_name(clean: Path) -> dict[str, Path]:
    """A photo's name is its path below `clean`, less the extension."""
    from .pairing import stem
    from .sources import ImageFolder

    if clean.is_file():
        return {clean.stem: clean}
    files = ImageFolder(clean).names
    if not files:
        raise UnmurkError(f"There are no images in {clean}")
    first_of: dict[str, str] = {}
    for file in files:
        if (first := first_of.setdefault(stem(file).casefold(), file)) != file:
            raise UnmurkError(f"{clean / first} and {clean / file} would give the same name. Rename one.")
    return {stem(file): clean / file for file in files}


def _check_targets(arguments: Namespace, photos: set[Path], targets: list[Path]) -> None:
    if arguments.output.resolve().is_relative_to(arguments.clean.resolve()):
        raise UnmurkError(f"{arguments.output} lies in {arguments.clean}, where its images would pass for clean ones")
    existing = [target for target in targets if target.exists()]
    originals = {photo.resolve() for photo in photos} if existing else set()
    for target in existing:
        if target.resolve() in originals:
            raise UnmurkError(f"{target} is one of the clean photos. Choose another output folder.")


def _holds(path: Path, pixels: "Pixels") -> bool:
    import numpy as np

    from unmurk.images import read_rgb

    with suppress(UnmurkError):
        return np.array_equal(read_rgb(path), pixels)
    return False
