"""A folder of restored images, each with its clean and degraded image, and the scoring of all of them."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from torch import Tensor

from unmurk.discovery.registry import DATASETS
from unmurk.errors import UnmurkError
from unmurk.evaluation.methods import Sides
from unmurk.evaluation.results import Results
from unmurk.inference.ledger import Ledger
from unmurk.metrics.pixels import fits_8_bits
from unmurk.metrics.scoring import Scorer
from unmurk.support.progress import track
from unmurk.support.threads import in_threads

MOST_FOLDER_SUBSETS = 8


@dataclass(frozen=True)
class Sample:
    name: str
    path: str
    restored: Tensor
    clean: Tensor | None
    clean_name: str | None
    subset: str | None


class Outputs:
    """Every image must have its partner, in both directions: nothing is skipped.

    `clean` is a folder, or an LMDB from `unmurk prepare`, which also supplies the degraded images and the subsets.
    """

    def __init__(self, restored: Path, clean: Path | None = None, degraded: Path | None = None) -> None:
        for path in filter(None, (restored, clean, degraded)):
            if not path.is_dir():
                raise UnmurkError(f"{path} is not a folder" if path.exists() else f"{path} does not exist")
        self._clean, self.ledger = clean, Ledger(restored)
        self._prepared = _open(dataroot=clean) if clean and _is_prepared(clean) else None
        self._files = _pair(restored, None if self._prepared else clean)
        self.names: list[str] = self._files.names
        self._indices = {name: index for index, name in enumerate(self.names)}
        self._positions = _align(self.names, self._prepared.names, restored) if self._prepared else []
        self.has_clean = "gt" in self._prepared[0] if self._prepared else clean is not None
        self._folders = _subset_folders(self.names)
        with naming(f"Pairing with the degraded images in {degraded}"):
            self._degraded = _pair(restored, degraded) if degraded else None

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, index: int) -> Sample:
        item = self._files[index]
        reference = self._prepared[self._positions[index]] if self._prepared else item
        subset = reference.get("subset") if self._prepared else self._folders[index]
        clean_name = Path(os.path.relpath(reference["gt_path"], self._clean)).as_posix() if self.has_clean else None
        return Sample(item["name"], item["lq_path"], item["lq"], reference.get("gt"), clean_name, subset)

    def sides(self, name: str) -> Sides:
        index = self._indices[name]
        sample, degraded = self[index], None
        if self._degraded:
            degraded = self._degraded[index]["gt"]
        elif self._prepared:
            degraded = self._prepared[self._positions[index]]["lq"]
        return Sides(degraded, sample.restored, sample.clean)


def score_outputs(outputs: Outputs, scorer: Scorer, method: str, device: torch.device) -> Results:
    if not outputs.has_clean and (needy := [name for name, metric in scorer.metrics.items() if metric.needs_clean]):
        raise UnmurkError(f"Clean images are needed for {' and '.join(needy)}. Without them: niqe, ilniqe or brisque.")
    results = Results.of(scorer, method)
    modes = set()
    rounded_early = scorer.protocol.rounding != "all"
    for sample in track(in_threads(outputs.__getitem__, range(len(outputs))), "Scoring", len(outputs)):
        with naming(sample.path):
            scores = scorer.score(sample.restored.to(device), sample.clean)
        results.add(sample.name, scores, sample.subset, sample.clean_name, sample.clean)
        rounded_early = rounded_early and fits_8_bits(sample.restored)
        modes.add(outputs.ledger.fact_of(Path(sample.path), "mode"))
    counts = Counter(image.clean for image in results.images if image.clean)
    usual = Counter(counts.values()).most_common(1)[0][0] if counts else 0
    if few := sorted(name for name, count in counts.items() if count < usual):
        note = f"most clean images have {usual} outputs, and these have fewer: {_some(few)}"
        results.description += f"; {note}"
        print(f"unmurk: warning: {note}. Are some missing?", file=sys.stderr)
    if any(modes):
        results.mode = ", ".join(sorted(mode or "unknown" for mode in modes))
    if rounded_early:
        results.description += "; but these outputs are 8-bit files, so they were rounded"
    return results


@contextmanager
def naming(subject: str) -> Iterator[None]:
    try:
        yield
    except UnmurkError as error:
        raise UnmurkError(f"{subject}: {error}") from error


def _open(**options: Path | None) -> Any:
    return DATASETS[DATASETS.default]({"phase": "test", **options}, check_files=False)


def _is_prepared(path: Path) -> bool:
    return (path / "data.mdb").is_file() and not (path / "meta_info.txt").exists()  # BasicSR's have that list


def _pair(restored: Path, other: Path | None) -> Any:
    dataset = _open(dataroot_lq=restored, dataroot_gt=other)
    if dataset.unused_clean:
        raise UnmurkError(f"{restored} has no restored image for {_some(dataset.unused_clean)} in {other}")
    return dataset


def _align(names: list[str], prepared: list[str], restored: Path) -> list[int]:
    """The position of each output in a prepared set. Folders may differ where the file names alone are unique."""
    short, short_prepared = ([PurePosixPath(name).name for name in each] for each in (names, prepared))
    if len(set(short)) == len(short) and len(set(short_prepared)) == len(short_prepared):
        names, prepared = short, short_prepared
    if missing := sorted(set(prepared) - set(names)):
        raise UnmurkError(f"{restored} has no restored image named {_some(missing)}, as the LMDB's degraded ones are")
    if extra := sorted(set(names) - set(prepared)):
        raise UnmurkError(f"The LMDB has no image for {_some(extra)} in {restored}")
    position = {name: index for index, name in enumerate(prepared)}
    return [position[name] for name in names]


def _subset_folders(names: Sequence[str]) -> Sequence[str | None]:
    """A few top-level folders are subsets, as in indoor/ and outdoor/. Many are scenes or video sequences."""
    folders = [name.partition("/")[0] if "/" in name else None for name in names]
    return folders if 1 < len(set(folders)) <= MOST_FOLDER_SUBSETS else [None] * len(names)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")
