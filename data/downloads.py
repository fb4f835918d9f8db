"""Recognising which benchmark a download holds, however deeply it is nested."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from shlex import quote

from unmurk.discovery.registry import LAYOUTS
from unmurk.errors import UnmurkError

from .layouts import TEST, TRAIN, Layout
from .pairing import stem
from .sources import BasicSRImages, ImageFolder

Folder = tuple[str, ...]

_SAMPLE = 30  # names that stand for a folder
_SPLIT_FOLDER = re.compile(rf"{TRAIN}|{TEST}|/val(id)?/")


@dataclass
class Group:
    """A folder of degraded images, and the folders that could hold their clean ones. Files are relative to each."""

    folder: Folder
    files: list[str]
    clean: dict[Folder, list[str]]

    @property
    def sample(self) -> list[str]:
        return self.files[:: -(-len(self.files) // _SAMPLE)]


class Download(ImageFolder):
    """The images under a folder, with those in any BasicSR LMDBs there."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._databases = {
            listing.parent.relative_to(root).as_posix(): BasicSRImages(listing.parent)
            for listing in root.glob("**/*.lmdb/meta_info.txt")
        }
        self.names += [f"{folder}/{name}" for folder, inner in self._databases.items() for name in inner.names]
        if not self.names:
            raise UnmurkError(f"There are no images in {root}. If it holds archives, unpack them first.")
        self._files_in: dict[Folder, list[str]] = defaultdict(list)
        for name in self.names:
            *folder, file = name.split("/")
            self._files_in[tuple(folder)].append(file)
        # The folder's own name is evidence too. So is its parent's, in `GoPro/test`, `test/GoPro` or `SOTS/outdoor`.
        place = Path(os.path.abspath(root))  # noqa: PTH100 - a link's own name counts, not its target's
        self._own_name = place.name.lower()
        both = f"/{place.parent.name.lower()}/{self._own_name}"
        self._context = both if _SPLIT_FOLDER.search(f"{both}/") or both.endswith("door") else f"/{self._own_name}"

    def read(self, name: str) -> bytes:
        for folder, inner in self._databases.items():
            if name.startswith(f"{folder}/") and not (self.root / name).exists():
                return inner.read(name.removeprefix(f"{folder}/"))
        return super().read(name)

    def text(self, folder: Folder, file: str) -> str:
        """A file's path as the patterns of a layout see it."""
        return f"{self._context}/{stem(join(folder, file))}".lower()

    def split_of(self, layout: Layout, text: str) -> str | None:
        # Folders inside the download come first: it may lie in a folder called `test` by chance.
        for path in (text[len(self._context) :], text):
            ends = {name: end for name, split in layout.splits.items() if (end := _last_end(split.path, path)) >= 0}
            if ends or _SPLIT_FOLDER.search(path):
                return max(reversed(ends), key=ends.__getitem__, default=None)
        return None

    def recognise(self, out: Path) -> str:
        """The name of the one layout that the download shows. Otherwise an error names the candidates."""
        shown = [name for name, groups in self._own_groups.items() if groups]
        shown = [name for name in shown if name not in {LAYOUTS[other].test_layout for other in shown}]
        if len(shown) == 1:
            return shown[0]
        command = f"unmurk prepare {quote(str(self.root))}"
        if shown:
            raise UnmurkError(
                f"{self.root} holds several benchmarks. Prepare each that you want:"
                + "".join(f"\n  {command} {quote(str(out.parent / name))} --layout {name}" for name in shown)
            )
        for layout in LAYOUTS.values():
            if not any(self._groups.values()) and layout.signature and re.search(layout.signature, self._own_name):
                raise self.no_split(layout)
        likely = [name for name, groups in self._fitting_groups.items() if groups]
        likely = [name for name in likely if LAYOUTS[name].names != Layout.names] or likely  # names say more
        raise UnmurkError(
            f"Cannot tell which benchmark {self.root} is. "
            + (f"It could be {_either(likely)}. " if likely else f"It is laid out like none of {', '.join(LAYOUTS)}. ")
            + "Name the benchmark with --layout NAME, or for your own pairs run: "
            "unmurk prepare --lq DIR --gt DIR OUT.lmdb"
        )

    def no_split(self, layout: Layout) -> UnmurkError:
        sides = " or ".join(f"{degraded} beside {clean}" for degraded, clean in layout.folders)
        return UnmurkError(
            f"Found no split of {layout.title} in {self.root}. It should have folders named {sides}, under the folder "
            f"of a split ({', '.join(layout.splits)}). For other pairs, run: unmurk prepare --lq DIR --gt DIR OUT.lmdb"
        )

    def is_recognised_as(self, name: str) -> bool:
        return bool(self._own_groups[name])

    def groups_of(self, name: str) -> list[Group]:
        """The folders that belong to the named layout: those that show it, or failing that, those that could."""
        taken = {group.folder for groups in self._own_groups.values() for group in groups}
        for_testing = {group.folder for group in self._own_groups.get(LAYOUTS[name].test_layout, [])}
        possible = [group for group in self._groups[name] if group.folder not in for_testing]
        free = [group for group in possible if group.folder not in taken]
        fitting = [group for group in self._fitting_groups[name] if group.folder not in taken]
        return self._own_groups[name] or fitting or free or possible

    @cached_property
    def _groups(self) -> dict[str, list[Group]]:
        """By layout: the folders that have its folder names, and lie in one of its splits."""
        return {
            name: [group for group in self._find_groups(layout) if self._is_in_a_split(layout, group)]
            for name, layout in LAYOUTS.items()
        }

    @cached_property
    def _fitting_groups(self) -> dict[str, list[Group]]:
        """Of those, the ones where most files have its names."""

        def fits(layout: Layout, sample: list[str]) -> bool:
            return 2 * sum(_stem_is(layout.names, file) for file in sample) > len(sample)

        return {
            name: [group for group in groups if fits(LAYOUTS[name], group.sample)]
            for name, groups in self._groups.items()
        }

    @cached_property
    def _own_groups(self) -> dict[str, list[Group]]:
        """Of those, the ones with its signature, unless another layout's lies deeper in the path."""
        claims = [
            (name, group, _last_end(LAYOUTS[name].signature or "$", self.text(group.folder, group.files[0])))
            for name, groups in self._fitting_groups.items()
            for group in groups
        ]
        deepest: dict[str, int] = defaultdict(int)
        for _, group, end in claims:
            first = join(group.folder, group.files[0])
            deepest[first] = max(deepest[first], end)
        own: dict[str, list[Group]] = {name: [] for name in LAYOUTS}
        for name, group, end in claims:
            if end == deepest[join(group.folder, group.files[0])]:
                own[name].append(group)
        return own

    def _is_in_a_split(self, layout: Layout, group: Group) -> bool:
        splits = (self.split_of(layout, self.text(group.folder, file)) for file in group.sample)
        return any(split and (group.clean or not layout.splits[split].has_clean) for split in splits)

    def _find_groups(self, layout: Layout) -> list[Group]:
        degraded: dict[Folder, list[str]] = defaultdict(list)
        clean: dict[Folder, list[str]] = defaultdict(list)
        any_degraded, any_clean = ("|".join(side) for side in zip(*layout.folders, strict=True))
        for folder, files in self._files_in.items():
            for depth in range(len(folder), -1, -1):  # the innermost name that says a side decides
                is_clean = self._is_called(any_clean, folder[:depth])
                if is_clean or self._is_called(any_degraded, folder[:depth]):
                    below = "".join(f"{part}/" for part in folder[depth:])
                    (clean if is_clean else degraded)[folder[:depth]] += [below + file for file in files]
                    break

        groups = []
        best_in: dict[Folder, int] = {}  # whole images win over the crops beside them
        for rank, (degraded_name, clean_name) in enumerate(layout.folders):
            for folder in [folder for folder in degraded if self._is_called(degraded_name, folder)]:
                partners = self._nearest(clean_name, folder, clean)
                if partners and best_in.setdefault(folder[:-1], rank) == rank:
                    groups.append(Group(folder, degraded.pop(folder), partners))
        groups += [Group(folder, files, {}) for folder, files in degraded.items()]
        if layout.mixed and not any(group.clean for group in groups):
            return self._mixed_groups(layout.mixed)
        return groups

    def _mixed_groups(self, degraded_stem: str) -> list[Group]:
        groups = []
        for folder, files in self._files_in.items():
            degraded = dict.fromkeys(file for file in files if _stem_is(degraded_stem, file))
            if 0 < len(degraded) < len(files):
                groups.append(Group(folder, list(degraded), {folder: [file for file in files if file not in degraded]}))
        return groups

    def _nearest(self, name: str, folder: Folder, clean: dict[Folder, list[str]]) -> dict[Folder, list[str]]:
        for depth in range(len(folder) - 1, -1, -1):
            beside = [other for other in clean if other and other[:-1] == folder[:depth]]
            if found := {other: clean[other] for other in beside if self._is_called(name, other)}:
                return found
        return {}

    def _is_called(self, pattern: str, folder: Folder) -> bool:
        return bool(re.fullmatch(pattern, folder[-1].lower().removesuffix(".lmdb") if folder else self._own_name))


def join(folder: Folder, file: str) -> str:
    return "/".join((*folder, file))


def _stem_is(pattern: str, file: str) -> bool:
    return bool(re.fullmatch(pattern, stem(file.rpartition("/")[2]).lower()))


def _last_end(pattern: str, text: str) -> int:
    """Where the last match ends; 0 for the empty pattern, and -1 if there is no match."""
    match = re.match(f".*(?:{pattern})" if pattern else "", text, re.DOTALL)
    return match.end() if match else -1


def _either(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}" if len(names) > 1 else names[0]
