"""`PairedDataset`: degraded and clean images, from folders or LMDBs."""

import random
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

import cv2
import numpy as np
from torch.utils.data import Dataset

from unmurk.discovery.registry import DATASETS, LAYOUTS
from unmurk.errors import UnmurkError, suggest
from unmurk.images.arrays import Pixels, white_of

from .degradations.base import Range, within
from .frames import Framer
from .pairs import PairedFiles, pair_folders
from .samples import SampleOptions, dataset_error, make_tensors
from .store import Store, unfinished


@DATASETS.register(default=True)
class PairedDataset(Dataset[dict[str, Any]]):
    """Items hold `lq` and `gt` as CHW RGB tensors, `lq_path`, `gt_path`, a unique `name` and perhaps a `subset`.

    A set with no clean side has no `gt`, and cannot be trained on. With `check_files=False`, folders are not decoded
    beforehand, and it is for the caller to compare sizes and to look at `unused_clean`.
    """

    class Options(SampleOptions):
        dataroot: Path | list[Path] | None = None
        """An LMDB from `unmurk prepare`, or a list of them to use as one set."""

        dataroot_lq: Path | None = None
        """Instead of `dataroot`: the degraded images, as a folder or an LMDB from BasicSR's script."""

        dataroot_gt: Path | None = None
        """The clean images that go with `dataroot_lq`. Only training needs them."""

        benchmark: str | None = None
        """The benchmark's layout name, so that a missing `dataroot` says what to download."""

        subset: str | None = None
        """Keep only this subset of a prepared benchmark, such as `indoor`."""

        blend: Annotated[Range, within(0, 1)] = (0, 0)
        """In training, mix this share of the clean image into the degraded one, which makes milder cases."""

        skip_bad: bool = False
        """List unpaired, unreadable and mis-sized files in folders and go on without them, instead of stopping."""

        io_backend: dict[str, Any] | None = None
        """Accepted from BasicSR's option files and ignored: the path shows whether it is a folder or an LMDB."""

    def __init__(self, opt: dict[str, Any], check_files: bool = True) -> None:
        self.opt = opt
        self.training = opt.get("phase") == "train"
        self.options = self.Options.read(opt)
        self.benchmark = self.options.benchmark
        self.unused_clean: list[str] = []
        self._framer: Framer | None = None
        if self.options.dataroot and (self.options.dataroot_lq or self.options.dataroot_gt):
            raise self._error("give either `dataroot` or `dataroot_lq` and `dataroot_gt`, not both")
        self._parts: Sequence[Store | PairedFiles]
        self._parts = self._open_stores() if self.options.dataroot else [self._open_folders(check_files)]
        self._starts = [0, *accumulate(map(len, self._parts))]
        self._dtype = np.uint16 if any(part.bits == 16 for part in self._parts) else np.uint8
        self._kept = self._indices_of_subset() if self.options.subset else range(self._starts[-1])

    def _error(self, message: str) -> UnmurkError:
        return dataset_error(self.opt, message)

    def _open_stores(self) -> list[Store]:
        roots = self.options.dataroot if isinstance(self.options.dataroot, list) else [self.options.dataroot]
        stores = [Store(self._existing(root, "dataroot")) for root in roots if root]
        for store in stores:
            if "lq" not in store.sides:
                raise self._error(f"{store.path} has no degraded images")
            if self.training and "gt" not in store.sides:
                raise self._error(f"{store.path} has no clean images, which training needs")
        self.benchmark = self.benchmark or stores[0].layout
        return stores

    def _open_folders(self, check_files: bool) -> PairedFiles:
        degraded, clean = self.options.dataroot_lq, self.options.dataroot_gt
        if not degraded:
            raise self._error("give `dataroot`, or `dataroot_lq` and `dataroot_gt`")
        if self.training and not clean:
            raise self._error("training needs `dataroot_gt`, the clean images")
        files = pair_folders(
            self._existing(degraded, "dataroot_lq"),
            clean and self._existing(clean, "dataroot_gt"),
            allow_unused_clean=not check_files,
        )
        if check_files:
            files.check()
        files.report_problems(self.options.skip_bad, "`skip_bad: true`" if check_files else None)
        self.unused_clean = files.unused_clean
        return files

    def _existing(self, path: Path, key: str) -> Path:
        path = path.expanduser()
        if path.exists():
            return path
        if unfinished(path).exists():
            raise self._error(f"{path} is not finished. Run the same `unmurk prepare` command again to carry on.")
        if key != "dataroot":
            raise self._error(f"{path} does not exist")
        if self.options.benchmark:
            layout = LAYOUTS.find(self.options.benchmark)
            advice = (
                f"{path} does not exist. Download {layout.title} ({layout.source}), with its {path.stem} split. Unpack "
                f"it, then run: unmurk prepare DOWNLOAD_DIR {quote(str(path.parent))} --layout {self.options.benchmark}"
            )
            if test := layout.test_layout:
                advice += (
                    f"\nIts test set is a download of its own, {LAYOUTS.find(test).title}. For that, run: "
                    f"unmurk prepare DOWNLOAD_DIR {quote(str(path.parent.parent / test))} --layout {test}"
                )
            raise self._error(advice)
        raise self._error(
            f"{path} does not exist. To make it, run: unmurk prepare --lq DIR --gt DIR {quote(str(path))}"
        )

    def _indices_of_subset(self) -> Sequence[int]:
        wanted = str(self.options.subset)
        stores = [part for part in self._parts if isinstance(part, Store)]
        known = {name for store in stores for name in store.subsets}
        if wanted not in known:
            raise self._error(f"there is no subset '{wanted}'. {suggest(wanted, known) if known else 'It has none.'}")
        subsets = (store.record(index)["subset"] for store in stores for index in range(len(store)))
        return array("q", (index for index, subset in enumerate(subsets) if subset == wanted))

    def _locate(self, index: int) -> tuple[Store | PairedFiles, int, str]:
        """The part that holds an item, its index there, and the prefix that keeps names unique across parts."""
        position = self._kept[index]
        part = bisect_right(self._starts, position) - 1
        return self._parts[part], position - self._starts[part], f"{part + 1}/" if len(self._parts) > 1 else ""

    @property
    def names(self) -> list[str]:
        """The `name` of each item, without decoding any."""
        return [prefix + part.name(inner) for part, inner, prefix in map(self._locate, range(len(self)))]

    def give_frames(self, side: int) -> None:
        """From now on, add to each training crop a copy of its frame with this `side`, and its place there."""
        self._framer = Framer(self.options, side)

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: int) -> dict[str, Any]:
        part, inner, prefix = self._locate(index)
        if self._framer:
            pair = self._framer.frame(index, lambda: part.load(inner))
            tensors = self._framer.tensors(self._blended(pair.images), self._dtype)
        else:
            pair = part.load(inner, self.options.draw_crop() if self.training else None)
            tensors = make_tensors(self._blended(pair.images), self.options, self.training, self._dtype)
        return {
            **tensors,
            **{f"{side}_path": path for side, path in pair.paths.items()},
            **({"subset": pair.subset} if pair.subset else {}),
            "name": prefix + pair.name,
        }

    def _blended(self, images: dict[str, Pixels]) -> dict[str, Pixels]:
        if not (self.training and any(self.options.blend)):
            return images
        share, degraded, clean = random.uniform(*self.options.blend), images["lq"], images["gt"]
        clean_share = share * white_of(degraded.dtype) / white_of(clean.dtype)
        depth = cv2.CV_8U if degraded.dtype == np.uint8 else cv2.CV_16U
        return images | {"lq": cv2.addWeighted(degraded, 1 - share, clean, clean_share, 0, dtype=depth)}
