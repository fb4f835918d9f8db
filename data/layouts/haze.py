"""Haze, by day and by night."""

from unmurk.discovery.registry import LAYOUTS

from ..pairs import SOTS_BORDER, SOTS_INDOOR_NAME
from . import TEST, TRAIN, Layout, Split

_RESIDE = "Li and others, 2019: https://sites.google.com/view/reside-dehaze-datasets"
_FOLDERS = [("hazy|haze|input", "gt|clear|clear_images|target")]
_OUTDOOR_NAME = r"\d{4}_(1|[01]\.\d+)_0\.\d+"  # scene, airlight, scattering
_LEADING_NUMBER = r"/(\d+)_[^/]*$"

_SOTS_OUTDOOR_NUMBERS = """
1-4 6-7 9-11 14 16-19 21-26 29-30 33-34 36 39-40 42 45-49 51-66 68-77 79 81-102 104-113 115-121 123 125-127 129
131-135 137-143 145-155 157-158 160-172 174-176 178-185 187-189 191 194-202 204-210 212-213 215-220 222-223 225-226
228 230 233 235 237-240 242-246 248-249 251 253 255-256 258-264 266-277 279-288 290-292 294-300 302-309 311-321
323-327 329-335 337-338 340-346 348-351 353-357 359 361-362 364 366 369 371-372 375 380 382-383 385-386 388 390-393
395 397 399-400 402 404-407 409 411 413 1001-1002 1005-1012 1015-1016 1018 1020 1022 1027 1030 1034 1037-1038 1040
1042 1044 1046 1048 1050-1051 1053 1055 1057 1059-1060 1063 1709 1712-1714 1716 1718 1722 1724 1726 1728 1730-1732
1734 1736 1738 1741-1744 1747 1749 1753 1756-1757 1759-1760 1765 1771 1774 1778 1781 1784 1790 1800 1805 1812 1815
1818 1821-1822 1824 1826 1828 1831-1832 1834 1837 1839-1840 1843 1845-1846 1848-1849 1851-1853 1855 1857-1859
1861-1863 1865 1867-1869 1871-1883 1887 1889 1891 1893 1896 1898-1900 1903 1909 1913 1915 1917 1919-1921 1923-1924
1926-1928 1930-1934 1936 1938 1940 1942 1944-1945 1947 1949-1950 1953-1954 1956 1958 1960 1962 1964 1966 1968
1970-1971 1973 1975 1977 1981-1982 1984 1986 1988
"""
SOTS_OUTDOOR_SCENES = frozenset(
    f"{number:04}"
    for first, _, last in (span.partition("-") for span in _SOTS_OUTDOOR_NUMBERS.split())
    for number in range(int(first), int(last or first) + 1)
)

LAYOUTS.add(
    "reside-its",
    Layout(
        title="RESIDE ITS",
        source=_RESIDE,
        folders=[*_FOLDERS, ("its_haze", "its_clear")],
        splits={"train": Split(expected=[13_990]), "val": Split("/val/")},  # only the first release has its own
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
        folders=[*_FOLDERS, ("ots", "clear_images")],
        splits={"train": Split(expected=[72_135, 313_950])},
        names=_OUTDOOR_NAME,
        signature=rf"(?<![a-z])ots(?![a-z])|{TRAIN}|/part\d/",
        scene=_LEADING_NUMBER,
        test_layout="sots-outdoor",
        test_scenes=SOTS_OUTDOOR_SCENES,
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
        splits={"train": Split("^(?!.*/val)", [16_146, 8_073]), "test": Split(TEST, [1_794, 897])},
        test_list="*val*.json",
        mixed=r".*_nighttimehazy_\d+",
        signature=r"(?<![a-z])nhr(?![a-z])|_nighttimehazy_\d+$",
        scene=r"/([^/]+)_nighttimehazy_\d+$",
    ),
)
