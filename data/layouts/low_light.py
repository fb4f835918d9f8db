"""Low light."""

from unmurk.discovery.registry import LAYOUTS

from . import TEST, TRAIN, Layout, Split

_FOLDERS = [("low|input", "high|normal|target")]
_LOL_V2 = "Yang and others, 2021: the archive LOL-v2"

LAYOUTS.add(
    "lolv1",
    Layout(
        title="LOLv1",
        source="Wei, Wang, Yang and Liu, 2018: github.com/weichen582/RetinexNet",
        folders=_FOLDERS,
        splits={"train": Split(f"/our485/|{TRAIN}", [485]), "test": Split(f"/eval15/|{TEST}", [15])},
        signature=r"/lol([-_ ]?(v1|dataset))?/|/our485/|/eval15/",
        repeats_scenes=True,
        remark="As published, 14 of the 15 test scenes have a near twin in the training split.",
    ),
)
LAYOUTS.add(
    "lolv2-real",
    Layout(
        title="LOLv2 real",
        source=_LOL_V2,
        folders=_FOLDERS,
        splits={"train": Split(TRAIN, [689]), "test": Split(TEST, [100])},
        signature=r"/real_captured/|lol[-_ ]?v2[-_ /]?real|/low\d{5}$",
        repeats_scenes=True,
        remark="Its test split is said to overlap LOLv1's training split.",
    ),
)
LAYOUTS.add(
    "lolv2-syn",
    Layout(
        title="LOLv2 synthetic",
        source=_LOL_V2,
        folders=_FOLDERS,
        splits={"train": Split(TRAIN, [900]), "test": Split(TEST, [100])},
        signature=r"/synthetic/(train|test)/low/|lol[-_ ]?v2[-_ /]?syn|/r[0-9a-f]{8}t$",
    ),
)
