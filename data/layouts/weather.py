"""Snow and rain."""

from collections.abc import Sequence

from unmurk.discovery.registry import LAYOUTS

from ..pairing import Pairing, pair_names
from . import TEST, TRAIN, Layout, Split

LAYOUTS.add(
    "snow100k",
    Layout(
        title="Snow100K",
        source="Liu, Jaw, Huang and Hwang, 2018: three archives, for training, testing and real photos",
        folders=[("synthetic|input|snow|realistic", "gt")],
        splits={
            "train": Split(f"/all/|{TRAIN}", [50_000]),
            "test-s": Split("/snow100k-s/", [16_611]),
            "test-m": Split("/snow100k-m/", [16_588]),
            "test-l": Split("/snow100k-l/", [16_801]),
            "test-2000": Split("/test2000/"),  # the subset that OKNet and ConvIR score
            "real": Split("/realistic/", [1_329], has_clean=False),
        },
        signature="snow100k|/all/synthetic/|/realistic/",
    ),
)
LAYOUTS.add(
    "raindrop",
    Layout(
        title="RainDrop",
        source="Qian and others, 2018: github.com/rui1996/DeRaindrop",
        folders=[("data|input", "gt|target")],
        splits={
            "train": Split(TRAIN, [861]),
            "test-a": Split(f"/test_?a/|{TEST}", [58]),
            "test-b": Split("/test_?b/", [239, 249]),
        },
        names=r"\d+_rain",
        repeats_scenes=True,
    ),
)


def _pair_real_rainds(degraded: Sequence[str], clean: Sequence[str]) -> Pairing:
    """One of the test set's rain streak images kept the name that its camera gave it."""
    stray, meant = "IMG_7435.png", "218.png"
    if stray not in degraded or meant in degraded:
        return pair_names(degraded, clean)
    pairing = pair_names([meant if name == stray else name for name in degraded], clean)
    pairing.clean_of = {stray if name == meant else name: partner for name, partner in pairing.clean_of.items()}
    return pairing


_RAINDS = "Quan, Yu, Liang and Yang, 2021: the archive RainDS"
_RAINDS_SUBSETS = {name: f"/{name}/[^/]*$" for name in ("raindrop", "rainstreak", "rainstreak_raindrop")}
_RAINDS_FOLDERS = [("|".join(_RAINDS_SUBSETS), "gt")]
LAYOUTS.add(
    "rainds-syn",
    Layout(
        title="RainDS synthetic",
        source=_RAINDS,
        folders=_RAINDS_FOLDERS,
        splits={"train": Split(TRAIN, [3 * 1_000]), "test": Split(TEST, [3 * 200])},
        signature=r"rainds[-_ /]?syn|/(pie-)?(rd|rain|rd-rain)-\d+$",
        subsets=_RAINDS_SUBSETS,
    ),
)
LAYOUTS.add(
    "rainds-real",
    Layout(
        title="RainDS real",
        source=_RAINDS,
        folders=_RAINDS_FOLDERS,
        splits={"train": Split(TRAIN, [3 * 150]), "test": Split(TEST, [3 * 98, 3 * 100])},
        signature=r"rainds[-_ /]?real",
        pair=_pair_real_rainds,
        subsets=_RAINDS_SUBSETS,
    ),
)
