"""Pairs of image files, and the checks that keep bad ones out of training."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from unmurk.errors import UnmurkError
from unmurk.images import decode_rgb
from unmurk.images.arrays import Pixels
from unmurk.support.progress import track
from unmurk.support.threads import in_threads

from .pairing import pair_names, separate_sides, stem
from .samples import random_window
from .sources import ImageSource, open_images

SOTS_BORDER = 10
SOTS_INDOOR_NAME = r"14[0-4]\d_\d+"
_MOST_LISTED = 50

File = tuple[str, str]  # side and name


class Pair(NamedTuple):
    name: str
    files: dict[str, str]
    """The name of the file on each side that the set has: `lq`, `gt` or both."""

    subset: str | None = None
    border: int = 0
    """Pixels to cut from each edge of the clean image, if it is larger than the degraded one by just that."""


class Shape(NamedTuple):
    height: int
    width: int
    bits: int

    @classmethod
    def of(cls, image: Pixels) -> "Shape":
        return cls(image.shape[0], image.shape[1], 8 * image.itemsize)


class Loaded(NamedTuple):
    name: str
    subset: str | None
    paths: dict[str, str]
    images: dict[str, Pixels]


@dataclass
class PairedFiles:
    sources: dict[str, ImageSource]
    """By side."""

    pairs: list[Pair]
    problems: list[str] = field(default_factory=list)
    """One line for each file that cannot be used."""

    unused_clean: list[str] = field(default_factory=list)
    bits: int | None = None
    """The greatest depth, once the files have been checked."""

    def __len__(self) -> int:
        return len(self.pairs)

    def name(self, index: int) -> str:
        return self.pairs[index].name

    def path(self, side: str, name: str) -> str:
        return str(self.sources[side].root / name)

    def decode(self, side: str, name: str) -> Pixels:
        return decode_rgb(self.sources[side].read(name), self.path(side, name))

    def load(self, index: int, crop: int | None = None) -> Loaded:
        """One pair, whole or cut to the same random square of at most `crop` pixels."""
        pair = self.pairs[index]
        images = {side: self.decode(side, name) for side, name in pair.files.items()}
        if border := border_to_cut(pair, {side: Shape.of(image) for side, image in images.items()}):
            images["gt"] = images["gt"][border:-border, border:-border]
        if crop:
            height, width, _ = next(iter(images.values())).shape
            window = random_window(height, width, crop)
            images = {side: image[window] for side, image in images.items()}
        return Loaded(pair.name, pair.subset, {side: self.path(side, pair.files[side]) for side in images}, images)

    def examine[Result](self, work: Callable[[str, str], Result], description: str) -> dict[File, Result | UnmurkError]:
        """The outcome of `work(side, name)` on each file, in threads."""

        def attempt(file: File) -> Result | UnmurkError:
            try:
                return work(*file)
            except UnmurkError as error:
                return UnmurkError(str(error))  # without the traceback, which holds the file's content

        files = list(dict.fromkeys(file for pair in self.pairs for file in pair.files.items()))
        return dict(zip(files, track(in_threads(attempt, files), description, len(files)), strict=True))

    def drop_bad_pairs(self, shapes: Mapping[File, Shape | UnmurkError]) -> None:
        """Move the pairs with an unreadable file or unequal sizes to `problems`."""
        self.problems += [str(outcome) for outcome in shapes.values() if isinstance(outcome, UnmurkError)]
        good = []
        for pair in self.pairs:
            known = {side: shape for side, name in pair.files.items() if isinstance(shape := shapes[side, name], Shape)}
            if len(known) < len(pair.files):
                continue
            if len({shape[:2] for shape in known.values()}) > 1 and not border_to_cut(pair, known):
                sizes = [f"{self.path(side, pair.files[side])} is {w}×{h}" for side, (h, w, _) in known.items()]
                self.problems.append(", but ".join(sizes))
                continue
            good.append(pair)
            self.bits = max(self.bits or 0, *(shape.bits for shape in known.values()))
        self.pairs = good

    def check(self) -> None:
        """Decode every file, so that none can fail in the middle of a run."""
        self.drop_bad_pairs(self.examine(lambda side, name: Shape.of(self.decode(side, name)), "Checking images"))

    def report_problems(self, skip_bad: bool, how_to_skip: str | None) -> None:
        """Stop at any bad file, or with `skip_bad` list them all and go on."""
        count = f"{len(self.problems):,} {'file' if len(self.problems) == 1 else 'files'}"
        if self.problems and not self.pairs:
            raise UnmurkError(f"There is no usable pair. {count} cannot be used:\n{listed(self.problems)}")
        if self.problems and not skip_bad:
            cure = f" Mend or remove each, or use {how_to_skip} to leave them out." if how_to_skip else ""
            raise UnmurkError(f"{count} cannot be used.{cure}\n{listed(self.problems)}")
        if self.problems:
            print(f"Leaving out {count}:", *self.problems, sep="\n  ", file=sys.stderr)


def border_to_cut(pair: Pair, shapes: Mapping[str, Shape]) -> int:
    if len(shapes) < 2:
        return 0
    degraded, clean = shapes["lq"], shapes["gt"]
    fits = clean.height - degraded.height == clean.width - degraded.width == 2 * pair.border
    return pair.border if fits else 0


def listed(lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST_LISTED:,} more"] if len(lines) > _MOST_LISTED else []
    return "\n".join(f"  {line}" for line in [*lines[:_MOST_LISTED], *more])


def unique_names(files: Iterable[str]) -> dict[str, str]:
    """The item name for each file: its path less the extension, unless only that tells two files apart."""
    names = {file: stem(file) for file in files}
    counts = Counter([*names.values(), *names])
    return {file: name if counts[name] == 1 else file for file, name in names.items()}


def pair_folders(degraded: Path | None, clean: Path | None, allow_unused_clean: bool = False) -> PairedFiles:
    """Pair two folders or BasicSR LMDBs by name. With one alone, each of its images is an item."""
    sources = {side: open_images(root) for side, root in (("lq", degraded), ("gt", clean)) if root}
    if len(sources) == 1:
        [(side, source)] = sources.items()
        return PairedFiles(sources, [Pair(name, {side: file}) for file, name in unique_names(source.names).items()])

    pairing = pair_names(*_own_names(sources["lq"], sources["gt"]))
    is_sots = re.compile(rf"(^|/){SOTS_INDOOR_NAME}[^/]*$").search
    pairs = [
        Pair(name, {"lq": file, "gt": pairing.clean_of[file]}, border=SOTS_BORDER if is_sots(name) else 0)
        for file, name in unique_names(pairing.clean_of).items()
    ]
    files = PairedFiles(sources, pairs, unused_clean=pairing.unused_clean)
    files.problems += [f"{files.path('lq', name)}: {reason}" for name, reason in pairing.problems]
    if not allow_unused_clean:
        files.problems += [f"{files.path('gt', name)}: no degraded image pairs with it" for name in files.unused_clean]
    return files


def _own_names(degraded: ImageSource, clean: ImageSource) -> tuple[list[str], list[str]]:
    """The names on each side, when the two folders may be one, or one may hold the other."""
    if degraded.root.samefile(clean.root):
        return separate_sides(degraded.names) or (degraded.names, clean.names)

    def outside(source: ImageSource, other: ImageSource) -> list[str]:
        root, inner = source.root.resolve(), other.root.resolve()
        if not inner.is_relative_to(root):
            return source.names
        prefix = f"{inner.relative_to(root).as_posix()}/"
        return [name for name in source.names if not name.startswith(prefix)]

    return outside(degraded, clean), outside(clean, degraded)
