"""Haze, by day and by night."""

from unmurk.discovery.registry import LAYOUTS

from ..pairs import SOTS_BORDER, SOTS_INDOOR_NAME
from . import TEST, TRAIN, Layout, Split

_RESIDE = "Li and others, 2019: https://sites.google.com/view/reside-dehaze-datasets"
_FOLDERS = [("hazy|haze|input", "gt|clear|clear_images|target")]
_OUTDOOR_NAME = r"\d{4}_(1|[01]\.\d+)_0\.\d+"  # scene, airlight, scattering
_LEADING_NUMBER = r"/(\d+)_[^/]*$"

LAYOUTS.add(
    "reside-its",
    Layout(
        title="RESIDE ITS",
        source=_RESIDE,
        folders=_FOLDERS,
        splits={"train": Split(expected=[13_990])},
        names=r"\d+_\d+_[\d.]+",
        scene=_LEADING_NUMBER,
        test_layout="sots-indoor",
    ),
)
LAYOUTS.add(
    "reside-ots",
    Layout(
        title="RESIDE OTS",
        source=_RESIDE,
        folders=_FOLDERS,
        splits={"train": Split(expected=[72_135, 313_950])},
        names=_OUTDOOR_NAME,
        signature=rf"(?<![a-z])ots(?![a-z])|{TRAIN}|/part\d/",
        scene=_LEADING_NUMBER,
        test_layout="sots-outdoor",
        remark="The release of 313,950 images is said to share scenes with SOTS outdoor.",
    ),
)
LAYOUTS.add(
    "sots-indoor",
    Layout(
        title="SOTS indoor",
        source=_RESIDE,
        folders=_FOLDERS,
        splits={"test": Split(expected=[500])},
        names=SOTS_INDOOR_NAME,
        border=SOTS_BORDER,
    ),
)
LAYOUTS.add(
    "sots-outdoor",
    Layout(
        title="SOTS outdoor",
        source=_RESIDE,
        folders=_FOLDERS,
        splits={"test": Split(expected=[500])},
        names=_OUTDOOR_NAME,
        signature=rf"sots|{TEST}|/val(id)?(_outdoor)?/",
    ),
)

_NTIRE_SPLITS = {
    "train": Split(expected=[45]),
    "val": Split(r"/(4[6-9]|50)_hazy$", [5]),
    "test": Split(rf"/5[1-5]_hazy$|{TEST}.*", [5]),
}
LAYOUTS.add(
    "dense-haze",
    Layout(
        title="Dense-Haze",
        source="Ancuti, Ancuti, Sbert and Timofte: the NTIRE 2019 challenge",
        folders=_FOLDERS,
        splits=_NTIRE_SPLITS,
        names=r"\d+_hazy",
        signature="dense",
        mixed=r"\d+_hazy",
    ),
)
LAYOUTS.add(
    "nh-haze",
    Layout(
        title="NH-HAZE",
        source="Ancuti, Ancuti and Timofte: the NTIRE 2020 challenge",
        folders=_FOLDERS,
        splits=_NTIRE_SPLITS,
        names=r"\d+_hazy",
        signature=r"nh[-_ ]?haze(?![-_ ]?(2|2021)(?!\d))",  # NH-HAZE 2 is another set
        mixed=r"\d+_hazy",
    ),
)
LAYOUTS.add(
    "nhr",
    Layout(
        title="NHR",
        source="Zhang, Cao, Zha and Tao, 2020: github.com/chaimi2013/3R",
        # The target is the low-light image. The daytime one, which the download also has, is not.
        folders=[(".*haz[ey].*", ".*low_?light.*"), ("hazy|input", "gt|target")],
        splits={"train": Split("^(?!.*/val)", [16_146]), "test": Split(TEST, [1_794])},
        mixed=r".*_nighttimehazy_\d+",
        signature=r"(?<![a-z])nhr(?![a-z])|_nighttimehazy_\d+$",
        scene=r"/([^/]+)_nighttimehazy_\d+$",
    ),
)
