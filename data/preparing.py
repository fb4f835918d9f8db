"""Building the stores that `unmurk prepare` asks for, and reporting what went into them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from unmurk.discovery.registry import LAYOUTS
from unmurk.errors import UnmurkError

from .building import build_store
from .contact_sheet import write_contact_sheet
from .downloads import Download
from .layouts import Layout
from .pairs import PairedFiles, pair_folders
from .splits import Plan, plan_splits
from .store import Store

_MOST_NAMED = 6


@dataclass(frozen=True)
class Preparer:
    skip_bad: bool = False
    tile_jpeg: bool = False
    keep_test_scenes: bool = False

    def folders(self, degraded: Path | None, clean: Path | None, out: Path) -> None:
        files = pair_folders(degraded, clean)
        if degraded and clean and degraded.samefile(clean) and len(files) == len(files.sources["lq"].names):
            raise UnmurkError(f"--lq and --gt are both {degraded}, and its names do not say which images are clean")
        store = self._build(files, out, None)
        _say(f"{_describe(store)}\nCheck the pairs in {write_contact_sheet(store)}")

    def download(self, root: Path, out: Path, name: str | None) -> None:
        if name:
            LAYOUTS.find(name)  # before the slow listing
        download = Download(root)
        name = name or download.recognise(out)
        layout = LAYOUTS[name]
        _say(f"{layout.title} (layout {name}) in {root}")
        plan = plan_splits(download, name, self.keep_test_scenes)
        unused = _unused(download, plan)

        stores, errors = {}, []
        for split, files in plan.splits.items():
            try:
                stores[split] = self._build(files, out / f"{split}.lmdb", name)
            except UnmurkError as error:  # so that one run lists the bad files of every split
                errors.append(f"Split {split}: {error}")
        for split, store in stores.items():
            _say(f"  {_describe(store)}; {_against_expected(split, layout, plan, stores)}")
            write_contact_sheet(store)
        for split, known in layout.splits.items():
            if known.expected and split not in plan.splits:
                _say(f"  {split}: not in this download; {_counts(known.expected)} expected")
        if errors:
            raise UnmurkError("\n".join(errors))
        for note in [*unused, *plan.notes]:
            _say(note)
        _say(f"Check the pairs in {out / '*.contact-sheet.png'}")

    def _build(self, files: PairedFiles, path: Path, layout: str | None) -> Store:
        return build_store(files, path, layout, self.skip_bad, self.tile_jpeg)


def _say(line: str) -> None:
    print(line.encode(errors="backslashreplace").decode(), flush=True)  # file names need not be valid UTF-8


def _describe(store: Store) -> str:
    noun = ("pair" if len(store.sides) == 2 else "image") + ("" if len(store) == 1 else "s")
    subsets = f" ({', '.join(f'{count:,} {name}' for name, count in store.subsets.items())})" if store.subsets else ""
    megabytes = (store.path / "data.mdb").stat().st_size / 1e6
    return f"{store.path}: {len(store):,} {noun}{subsets}, {store.bits}-bit, {megabytes:,.1f} MB"


def _against_expected(split: str, layout: Layout, plan: Plan, stores: dict[str, Store]) -> str:
    if plan.held_out and split == "val":
        return "whole scenes held out of the training split"
    known = layout.splits.get(split) or LAYOUTS[str(layout.test_layout)].splits[split]
    if not known.expected:
        return "its full size is not known"
    count, with_val = len(stores[split]), ""
    if plan.held_out and split == "train":
        count += len(plan.splits["val"] if "val" not in stores else stores["val"])
        with_val = f"{count:,} with val, "
    if plan.left_out and split == "train":
        count += plan.left_out
        with_val += f"{count:,} with those left out, "
    return with_val + ("as expected" if count in known.expected else f"but {_counts(known.expected)} EXPECTED")


def _counts(expected: Sequence[int]) -> str:
    return " or ".join(f"{count:,}" for count in expected)


def _unused(download: Download, plan: Plan) -> list[str]:
    """A line on the images that no split took: by folder where that is all of it, and otherwise by name."""
    used = {name for files in plan.splits.values() for pair in files.pairs for name in pair.files.values()}
    used_folders = {name.rpartition("/")[0] for name in used}
    places: Counter[str] = Counter()
    for name in download.names:
        if name not in used:
            folder = name.rpartition("/")[0]
            places[name if folder in used_folders or not folder else f"{folder}/"] += 1
    named = [f"{place} ({count:,})" if place.endswith("/") else place for place, count in places.items()]
    more = f" and {len(named) - _MOST_NAMED:,} more" if len(named) > _MOST_NAMED else ""
    return [f"Not used: {', '.join(named[:_MOST_NAMED])}{more}"] if named else []
