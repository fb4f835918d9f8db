"""`SyntheticDataset`: clean photos, degraded as they are loaded."""

import sys
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, PositiveInt, ValidationError, field_validator
from torch.utils.data import Dataset

from unmurk.discovery.registry import DATASETS
from unmurk.errors import UnmurkError
from unmurk.support.databases import is_database

from .degradations.mix import Entries, Mix, copy_name, generator_for
from .frames import Framer
from .pairs import Loaded, Shape, pair_folders
from .samples import SampleOptions, fresh_generator, make_tensors, random_window
from .store import Store
from .tiles import decode_tiles, encode_tiles

CACHE_BYTES = 2**30
"""For each folder."""


@DATASETS.register()
class SyntheticDataset(Dataset[dict[str, Any]]):
    """Items are those of `PairedDataset`, with the name of the degradation as their `subset`.

    Training degrades each crop afresh. Other phases give the whole images that `unmurk synth` writes with that seed.
    """

    class Options(SampleOptions):
        dataroot: list[Path] = Field(min_length=1)
        """Clean photos: a folder, an LMDB from `unmurk prepare` (its clean side is used), or a list of those."""

        degradations: Entries = Field(min_length=1)
        """Each sample draws one from this list, as in `[snow, raindrops: {size: [4, 9], weight: 2}]`."""

        before: Entries = Field([])
        """Each photo first gets one of these, which then counts as clean, as in `[overcast, untouched]`."""

        untouched: float = Field(0, ge=0, le=1)
        """Share of the samples that stay clean, so that a net learns to leave a good photo alone."""

        copies: PositiveInt = 1
        """Items for each photo. More of them make a validation score steadier."""

        seed: int = 0
        """Fixes the images of validation and testing. Training follows the run's `manual_seed`."""

        skip_bad: bool = False
        """List unreadable files in folders and go on without them, instead of stopping."""

        @field_validator("dataroot", mode="before")
        @classmethod
        def _one_is_a_list(cls, value: Any) -> Any:
            return value if isinstance(value, list | tuple) else [value]

    def __init__(self, opt: dict[str, Any]) -> None:
        self.opt = opt
        self.training = opt.get("phase") == "train"
        try:
            self.options = self.Options.model_validate(opt)
        except ValidationError as error:
            first = error.errors()[0]
            raise UnmurkError(f"SyntheticDataset, `{first['loc'][0]}`: {first['msg']}") from error
        self._mix = Mix(self.options.degradations, self.options.untouched)
        self._before = Mix(self.options.before) if self.options.before else None
        self._framer: Framer | None = None
        self._parts = [self._open(root.expanduser()) for root in self.options.dataroot]
        self._starts = [0, *accumulate(map(len, self._parts))]
        self._dtype = np.uint16 if any(part.bits == 16 for part in self._parts) else np.uint8

    def _open(self, root: Path) -> "Store | _CleanFolder":
        if not is_database(root) or (root / "meta_info.txt").exists():
            return _CleanFolder(root, self.options.skip_bad, cached=self.training)
        store = Store(root)
        if "gt" not in store.sides:
            raise UnmurkError(f"{root} has no clean images to degrade")
        return store

    def give_frames(self, side: int) -> None:
        """As `PairedDataset` does. The whole frame is then degraded, so `shrink` decides a sample's cost."""
        self._framer = Framer(self.options, side)

    def __len__(self) -> int:
        return self._starts[-1] * self.options.copies

    def __getitem__(self, index: int) -> dict[str, Any]:
        position, copy = divmod(range(len(self))[index], self.options.copies)
        number = bisect_right(self._starts, position) - 1
        part, inner = self._parts[number], position - self._starts[number]

        def load(crop: int | None = None) -> Loaded:
            return part.load(inner, crop, sides=["gt"]) if isinstance(part, Store) else part.load(inner, crop)

        if self._framer:
            photo = self._framer.frame(position, load)
        else:
            photo = load(self.options.draw_crop() if self.training else None)
        name, clean, path = copy_name(photo.name, copy, self.options.copies), photo.images["gt"], photo.paths["gt"]

        rng = fresh_generator() if self.training else generator_for(self.options.seed, name)
        try:
            clean = self._before(clean, rng)[1] if self._before else clean
            kind, degraded = self._mix(clean, rng)
        except UnmurkError as error:
            raise UnmurkError(f"{path}: {error}") from error
        images = {"lq": degraded, "gt": clean}
        if self._framer:
            tensors = self._framer.tensors(images, self._dtype)
        else:
            tensors = make_tensors(images, self.options, self.training, self._dtype)
        return {
            **tensors,
            "lq_path": path,
            "gt_path": path,
            "subset": kind,
            "name": f"{number + 1}/{name}" if len(self._parts) > 1 else name,
        }


class _CleanFolder:
    """Checks every photo, and can keep them in memory as tiles, so that a crop does not cost a whole decode."""

    def __init__(self, root: Path, skip_bad: bool, cached: bool) -> None:
        self._files = pair_folders(None, root)
        self._tiles: dict[str, tuple[Shape, bytes]] = {}
        self._room = CACHE_BYTES if cached else 0
        self._files.drop_bad_pairs(self._files.examine(self._take_in, "Reading clean photos"))
        self._files.report_problems(skip_bad, "`skip_bad: true`")
        self.bits = self._files.bits
        if cached and len(self._tiles) < len(self):
            print(
                f"{root} is too large to keep in memory, so most crops will cost a whole decode. To load faster, train "
                "on the result of: unmurk prepare --gt DIR clean.lmdb --tile-jpeg",
                file=sys.stderr,
            )

    def _take_in(self, side: str, file: str) -> Shape:
        image = self._files.decode(side, file)
        if self._room > 0:
            tiles = encode_tiles(image)
            self._room -= len(tiles)
            self._tiles[file] = Shape.of(image), tiles
        return Shape.of(image)

    def __len__(self) -> int:
        return len(self._files)

    def load(self, index: int, crop: int | None) -> Loaded:
        pair = self._files.pairs[index]
        file = pair.files["gt"]
        if not crop or file not in self._tiles:
            return self._files.load(index, crop)
        shape, tiles = self._tiles[file]
        image = decode_tiles(tiles, random_window(shape.height, shape.width, crop))
        return Loaded(pair.name, None, {"gt": self._files.path("gt", file)}, {"gt": image})
