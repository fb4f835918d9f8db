"""Defocus and motion blur."""

import re
from collections.abc import Sequence

from unmurk.discovery.registry import LAYOUTS

from ..pairing import Pairing, pair_names, stem
from . import TEST, TRAIN, Layout, Split

_RESTORMER_FOLDERS = [("input", "target"), ("input_crops", "target_crops")]
_MOST_CAPTURES_APART = 3


def pair_captures(degraded: Sequence[str], clean: Sequence[str]) -> Pairing:
    """DPDD names each image by its own capture number, so the sorted lists pair off."""
    if {stem(name) for name in degraded} & {stem(name) for name in clean}:  # a copy that has renamed them
        return pair_names(degraded, clean)
    degraded, clean = sorted(degraded), sorted(clean)
    neighbours = all(_apart(*pair) <= _MOST_CAPTURES_APART for pair in zip(degraded, clean, strict=False))
    if len(degraded) == len(clean) and neighbours:
        return Pairing(dict(zip(degraded, clean, strict=True)))
    # One missing file shifts every later pair, to a capture that may be near enough to pass. So none is trusted.
    reason = f"its folder has {len(degraded)} images and the clean one {len(clean)}, and they do not pair off in order"
    lone = [name for name in degraded if all(_apart(name, other) > 1 for other in clean)]
    problems = [(name, f"no clean capture is next to it; {reason}") for name in lone]
    return Pairing(problems=problems + [(name, reason) for name in degraded if name not in lone])


def _apart(first: str, second: str) -> float:
    one, other = (re.search(r"\d+$", stem(name)) for name in (first, second))
    return abs(int(one[0]) - int(other[0])) if one and other else float("inf")


LAYOUTS.add(
    "dpdd",
    Layout(
        title="DPDD",
        source="Abuolaim and Brown, 2020: github.com/Abdullah-Abuolaim/defocus-deblurring-dual-pixel",
        folders=[("source|inputc", "target"), ("inputc_crops", "target_crops")],
        splits={
            "train": Split("/train(_c)?/", [350]),
            "val": Split("/val(_c)?/", [74]),
            "test": Split("/test(_c)?/", [76]),
        },
        signature=r"dpdd|dd_dp|/1p0a\d{4}",
        pair=pair_captures,
        subsets={"indoor": "/indoor/", "outdoor": "/outdoor/"},
        subset_files={"indoor": "indoor_labels.npy", "outdoor": "outdoor_labels.npy"},
    ),
)
LAYOUTS.add(
    "lfdof",
    Layout(
        title="LFDOF",
        source="Ruan, Chen, Li and Lam, 2021: github.com/binorchen/AIFNET",
        folders=[("input", "ground_truth|target")],
        splits={"train": Split(TRAIN, [11_261]), "test": Split(TEST, [725])},
        signature=r"lfdof|/img_\d+_ap\d",
    ),
)
LAYOUTS.add(
    "gopro",
    Layout(
        title="GoPro",
        source="Nah, Kim and Lee, 2017: the archive GOPRO_Large",
        folders=[("blur", "sharp"), *_RESTORMER_FOLDERS],
        # What repackagings call `valid` is the test split, and their `val` is cut from it, so it is never used.
        splits={"train": Split(TRAIN, [2_103]), "test": Split(f"{TEST}|/valid/", [1_111])},
        signature=r"gopro|/gopr\d{4}_\d\d_\d\d",
        scene=r"/(gopr\d{4})",
    ),
)
LAYOUTS.add(
    "hide",
    Layout(
        title="HIDE",
        source="Shen and others, 2019: the archive HIDE_dataset",
        folders=[*_RESTORMER_FOLDERS, ("blur", "sharp"), ("train|test", "gt")],
        splits={"train": Split(TRAIN, [6_397]), "test": Split(TEST, [2_025])},
        signature=r"(?<![a-z])hide(?![a-z])|\dfromgopr\d|/test-(close-ups|long-shot)/",
        scene=r"from(gopr\d+)",
        subsets={"close-ups": "/test-close-ups/", "long-shot": "/test-long-shot/"},
    ),
)
