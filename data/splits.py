"""From a recognised download to the pairs of each split."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import takewhile
from math import inf

import numpy as np

from unmurk.discovery.registry import LAYOUTS
from unmurk.errors import UnmurkError

from .downloads import Download, Group, join
from .hold_out import choose_scenes, scenes_by_looks
from .layouts import Layout
from .pairing import Pairing
from .pairs import Pair, PairedFiles, listed, unique_names


@dataclass
class Plan:
    splits: dict[str, PairedFiles]
    held_out: bool = False
    """Whether `val` was taken from `train`."""

    left_out: int = 0
    """Training pairs that show a test scene."""

    notes: list[str] = field(default_factory=list)


def plan_splits(download: Download, name: str, keep_test_scenes: bool = False) -> Plan:
    layout = LAYOUTS.find(name)
    plan = Plan(_pair_splits(download, layout, download.groups_of(name)))
    if not plan.splits:
        raise download.no_split(layout)
    if not download.is_recognised_as(name):
        plan.notes.append(f"The names do not confirm that this is {layout.title}.")
    if layout.test_layout and download.is_recognised_as(layout.test_layout):
        plan.splits |= _pair_splits(download, LAYOUTS[layout.test_layout], download.groups_of(layout.test_layout))
        plan.notes.append(f"Recipes read this test split as a benchmark of its own: --layout {layout.test_layout}.")
    if layout.subset_files and "test" in plan.splits:
        _label_from_files(download, layout, plan)
    if "train" in plan.splits and layout.test_scenes and not keep_test_scenes:
        plan.left_out = len(_take_from_training(download, layout, plan, layout.test_scenes))
        if plan.left_out:
            plan.notes.append(
                f"Left out {plan.left_out:,} training pairs whose scenes are in {layout.test_layout}. "
                "To match published figures, which trained on them, add --keep-test-scenes."
            )
    if "train" in plan.splits and "test" not in plan.splits and layout.test_list:
        _test_from_list(download, layout, plan)
    if "train" in plan.splits and "val" not in plan.splits:
        _hold_out(download, layout, plan)
    if layout.remark:
        plan.notes.append(layout.remark)
    return plan


def _pair_splits(download: Download, layout: Layout, groups: list[Group]) -> dict[str, PairedFiles]:
    members: dict[str, list[tuple[Group, str, str | None, str | None]]] = defaultdict(list)
    problems: dict[str, list[str]] = defaultdict(list)
    for group in groups:
        if len(group.clean) > 1:
            rivals = " or ".join(str(download.root.joinpath(*folder)) for folder in group.clean)
            raise UnmurkError(f"The clean images could be those in {rivals}. Move all but one of them away.")
        clean_folder, clean_files = next(iter(group.clean.items()), ((), []))
        pairing = layout.pair(group.files, clean_files) if clean_files else Pairing()
        reasons = dict(pairing.problems)
        for file in [*reasons, *(file for file in group.files if file not in reasons)]:
            text = download.text(group.folder, file)
            split = download.split_of(layout, text)
            if not split:
                continue
            subset = next((name for name, pattern in layout.subsets.items() if re.search(pattern, text)), None)
            if not layout.splits[split].has_clean:
                members[split].append((group, file, None, subset))
            elif file in pairing.clean_of:
                members[split].append((group, file, join(clean_folder, pairing.clean_of[file]), subset))
            else:
                reason = reasons.get(file, "there is no folder of clean images")
                problems[split].append(f"{download.root / join(group.folder, file)}: {reason}")

    splits = {}
    for split in (name for name in layout.splits if name in members or name in problems):
        folders = {group.folder for group, *_ in members[split]}
        if len(folders) > 1 and len(members[split]) > 1.5 * max(layout.splits[split].expected, default=inf):
            raise UnmurkError(
                f"The {split} split would have {len(members[split]):,} images, so these folders must hold a second "
                "copy or another dataset. Name a folder with one copy alone.\n"
                + listed([str(download.root.joinpath(*folder)) for folder in sorted(folders)])
            )
        # Names start below the folders that the whole split shares, so GoPro's keep their sequence.
        levels = zip(*folders, strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        names = unique_names(join(group.folder[shared:], file) for group, file, *_ in members[split])
        pairs = [
            Pair(name, {"lq": join(group.folder, file)} | ({"gt": clean} if clean else {}), subset, layout.border)
            for name, (group, file, clean, subset) in zip(names.values(), members[split], strict=True)
        ]
        sides = ["lq", "gt"] if layout.splits[split].has_clean else ["lq"]
        splits[split] = PairedFiles(dict.fromkeys(sides, download), pairs, problems[split])
    return splits


def _label_from_files(download: Download, layout: Layout, plan: Plan) -> None:
    test = plan.splits["test"]
    if test.problems or any(pair.subset for pair in test.pairs):
        return
    labels = []
    for subset, file in layout.subset_files.items():
        path = min(download.root.rglob(file), default=None)
        if path is None:
            files = " and ".join(layout.subset_files.values())
            plan.notes.append(f"The test split has no subsets, as the download lacks {files}.")
            return
        try:
            labels += [(int(position), subset) for position in np.load(path, allow_pickle=False).ravel()]
        except (OSError, ValueError, EOFError) as error:
            raise UnmurkError(f"Cannot read {path} as an array of numbers: {error}") from error
    labels.sort()
    if [position for position, _ in labels] != list(range(1, len(test.pairs) + 1)):
        plan.notes.append(f"The test split has no subsets, as the label files do not number its {len(test)} images.")
        return
    test.pairs = [pair._replace(subset=subset) for pair, (_, subset) in zip(test.pairs, labels, strict=True)]


def _test_from_list(download: Download, layout: Layout, plan: Plan) -> None:
    """The list's structure is not documented, so any quoted file name in it counts, by its leading number."""
    path = min(download.root.rglob(str(layout.test_list)), default=None)
    scenes = set(re.findall(r'["/](\d+)[^"/]*"', path.read_text("utf-8", "replace"))) if path else set()
    if pairs := _take_from_training(download, layout, plan, scenes):
        plan.splits["test"] = PairedFiles(plan.splits["train"].sources, pairs)
        plan.notes.append(f"The test split has the scenes that {path} names.")
    else:
        plan.notes.append(
            f"For a test split, put the authors' list of its images ({layout.test_list}) in the download."
        )


def _take_from_training(download: Download, layout: Layout, plan: Plan, scenes: Collection[str]) -> list[Pair]:
    train = plan.splits["train"]
    pairs = list(zip(train.pairs, _scenes_by_name(download, layout, train), strict=True))
    train.pairs = [pair for pair, scene in pairs if scene not in scenes]
    return [pair for pair, scene in pairs if scene in scenes]


def _scenes_by_name(download: Download, layout: Layout, files: PairedFiles) -> list[str]:
    found = (layout.scene and re.search(layout.scene, download.text((), pair.files["lq"])) for pair in files.pairs)
    # File names without their folders, so that the choice is the same however the download is nested.
    return [
        match[1] if match else pair.files["gt"].rpartition("/")[2]
        for match, pair in zip(found, files.pairs, strict=True)
    ]


def _hold_out(download: Download, layout: Layout, plan: Plan) -> None:
    train = plan.splits["train"]
    scenes = scenes_by_looks(train) if layout.repeats_scenes else _scenes_by_name(download, layout, train)
    chosen = choose_scenes(scenes)
    if not chosen:
        plan.notes.append("There is no validation split, as the training split has no scene to spare.")
        return
    val = PairedFiles(train.sources, [pair for pair, scene in zip(train.pairs, scenes, strict=True) if scene in chosen])
    train.pairs = [pair for pair, scene in zip(train.pairs, scenes, strict=True) if scene not in chosen]
    plan.splits = {"train": train, "val": val} | plan.splits
    plan.held_out = True
