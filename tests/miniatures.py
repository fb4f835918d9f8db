"""Tiny downloads with each benchmark's real folders and names, as published and as other projects repackage them.

A tree is a list of (split, degraded file, clean file), written out here without the help of any layout.
"""

import zlib
from pathlib import Path

import cv2
import numpy as np

GOPRO = {"train": ["GOPR0372_07_00", "GOPR0372_07_01", "GOPR0374_11_00"], "test": ["GOPR0384_11_00", "GOPR0385_11_01"]}
NTIRE = {"train": ["01", "02", "45"], "val": ["46", "50"], "test": ["51", "55"]}
NUMBERS = {"train": [2, 5, 10, 100], "test": [1, 79]}
RAINDS = {"raindrop": "rd", "rainstreak": "rain", "rainstreak_raindrop": "rd-rain"}
SNOW = ["beautiful_smile_00003", "sidewalk winter -grayscale -gray_01857", "city_read_00021"]
SNOW_TEST = "media/jdway/GameSSD/overlapping/test"


def rows(split, degraded, clean, values):
    values = [value if isinstance(value, tuple) else (value,) for value in values]
    return [(split, degraded.format(*value), clean and clean.format(*value)) for value in values]


def dpdd(degraded, clean, splits=("train", "val", "test")):
    captures = {"train": [(1002, 1001), (1003, 1004), (1006, 1005)], "val": [(2003, 2002)]}
    captures["test"] = [(917, 916), (918, 919), (984, 983)]
    return [
        (split, f"{degraded.format(split)}/1P0A{source:04}.png", f"{clean.format(split)}/1P0A{target:04}.png")
        for split in splits
        for source, target in captures[split]
    ]


def its(hazy, clear):
    values = [(scene, number, beta) for scene in (1, 10, 11) for number, beta in ((1, "0.90179"), (10, "0.98796"))]
    return rows("train", hazy + "/{0}_{1}_{2}.png", clear + "/{0}.png", values)


def ots(hazy, clear):
    values = [(scene, *haze) for scene in ("0005", "0008", "0012") for haze in (("0.8", "0.04"), ("1", "0.2"))]
    return rows("train", hazy + "/{0}_{1}_{2}.jpg", clear + "/{0}.jpg", values)


def sots_indoor(hazy, clear):
    return rows("test", hazy + "/{0}_{1}.png", clear + "/{0}.png", [(1400, 1), (1400, 10), (1401, 1)])


def sots_outdoor(hazy, clear):
    values = [("0001", "0.8_0.2"), ("0051", "0.8_0.2"), ("0051", "0.95_0.12"), ("0052", "1_0.08")]
    return rows("test", hazy + "/{0}_{1}.jpg", clear + "/{0}.png", values)


def ntire(hazy, clean):
    return [row for split in NTIRE for row in rows(split, hazy + "/{}_hazy.png", clean + "/{}_GT.png", NTIRE[split])]


def two_splits(train, test, degraded, clean, values=NUMBERS):
    return [
        row
        for split, folder in (("train", train), ("test", test))
        for row in rows(split, f"{folder}/{degraded}", f"{folder}/{clean}", values[split])
    ]


def frames(*numbers):
    return {split: [(sequence, number) for sequence in GOPRO[split] for number in numbers] for split in GOPRO}


def rainds(train, test, degraded, clean, names):
    return [
        row
        for folder, prefix in RAINDS.items()
        for row in two_splits(train, test, f"{folder}/{degraded.replace('*', prefix)}", f"gt/{clean}", names)
    ]


LFDOF = {
    "train": [(scene, view) for scene in ("IMG_1275", "IMG_1276", "IMG_1280") for view in ("ap1_00", "ap2_03")],
    "test": [("IMG_2162", "ap1_00"), ("IMG_2162", "ap3_01")],
}
LOL_V2 = {"train": ["00001", "00002", "00689"], "test": ["00690", "00789"]}
LOL_V2_SYN = {"train": ["r000da54ft", "r001d260dt", "r002fc3e2t"], "test": ["r00816405t", "r02189767t"]}
NHR = {"train": [(scene, j) for scene in ("1_a", "2_b", "3_c") for j in (1, 2)], "test": [("9_z", 1), ("9_z", 2)]}
PIE = {"train": [("", 1), ("", 2), ("pie-", 1)], "test": [("", 7), ("pie-", 7)]}

PUBLISHED = {
    "dpdd": dpdd("dd_dp_dataset_png/{}_c/source", "dd_dp_dataset_png/{}_c/target"),
    "lfdof": two_splits("LFDOF/train_data", "LFDOF/test_data", "input/{0}/{0}_{1}.png", "ground_truth/{0}.png", LFDOF),
    "gopro": two_splits("train", "test", "{0}/blur/{1:06}.png", "{0}/sharp/{1:06}.png", frames(1, 2)),
    "hide": [
        *rows(
            "train", "HIDE_dataset/train/{}.MP4.png", "HIDE_dataset/GT/{}.MP4.png", ["1fromGOPR1096", "2fromGOPR1096"]
        ),
        *rows("train", "HIDE_dataset/train/{}.png", "HIDE_dataset/GT/{}.png", ["1fromGOPR0950", "7fromGOPR0977"]),
        *rows("test", "HIDE_dataset/test/test-close-ups/{}.png", "HIDE_dataset/GT/{}.png", ["3fromGOPR1037"]),
        *rows("test", "HIDE_dataset/test/test-long-shot/{}.png", "HIDE_dataset/GT/{}.png", ["4fromGOPR1040.MP4"]),
    ],
    "reside-its": its("hazy", "clear"),
    "reside-ots": ots("OTS/hazy/part1", "OTS/clear")[:4] + ots("OTS/hazy/part2", "OTS/clear")[4:],
    "sots-indoor": sots_indoor("SOTS/indoor/hazy", "SOTS/indoor/gt"),
    "sots-outdoor": sots_outdoor("SOTS/outdoor/hazy", "SOTS/outdoor/gt"),
    "dense-haze": ntire("Dense_Haze_NTIRE19/hazy", "Dense_Haze_NTIRE19/GT"),
    "nh-haze": ntire("NH-HAZE", "NH-HAZE"),
    "nhr": two_splits("NHR/train", "NHR/test", "hazy/{0}_NighttimeHazy_{1}.png", "gt/{0}_lowLight_{1}.png", NHR),
    "lolv1": two_splits("our485", "eval15", "low/{}.png", "high/{}.png"),
    "lolv2-real": two_splits(
        "LOL-v2/Real_captured/Train", "LOL-v2/Real_captured/Test", "Low/low{}.png", "Normal/normal{}.png", LOL_V2
    ),
    "lolv2-syn": two_splits(
        "LOL-v2/Synthetic/Train", "LOL-v2/Synthetic/Test", "Low/{}.png", "Normal/{}.png", LOL_V2_SYN
    ),
    "snow100k": [
        *rows("train", "all/synthetic/{}.jpg", "all/gt/{}.jpg", SNOW),
        *(
            row
            for size in "SML"
            for folder in [f"{SNOW_TEST}/Snow100K-{size}"]
            for row in rows(f"test-{size.lower()}", folder + "/synthetic/{}.jpg", folder + "/gt/{}.jpg", SNOW[:2])
        ),
        *rows("real", "realistic/{}.jpg", None, SNOW[:2]),
    ],
    "raindrop": [
        *rows("train", "train/train/data/{}_rain.png", "train/train/gt/{}_clean.png", [0, 1, 10]),
        *rows("test-a", "test_a/data/{}_rain.png", "test_a/gt/{}_clean.png", [0, 1]),
        *rows("test-b", "test_b/data/{}_rain.jpg", "test_b/gt/{}_clean.jpg", [0, 1]),
    ],
    "rainds-syn": rainds("RainDS/RainDS_syn/train", "RainDS/RainDS_syn/test", "{0}*-{1}.png", "{0}norain-{1}.png", PIE),
    "rainds-real": rainds("RainDS/RainDS_real/train_set", "RainDS/RainDS_real/test_set", "{}.png", "{}.png", NUMBERS),
}

# Images that come with a download and belong to no pair.
EXTRAS = {
    "dpdd": ["dd_dp_dataset_png/test_l/source/1P0A0917_L.png", "dd_dp_dataset_png/train_r/source/1P0A1002_R.png"],
    "gopro": ["train/GOPR0372_07_00/blur_gamma/000001.png"],
    "reside-its": ["trans/1_1.png"],
    "snow100k": [f"all/mask/{SNOW[0]}.jpg"],
}

REPACKAGED = {
    "dpdd by Restormer": dpdd("{}/DPDD/inputC", "{}/DPDD/target"),
    "dpdd in crops": rows("train", "train/DPDD/inputC_crops/{}.png", "train/DPDD/target_crops/{}.png", ["a-1", "b-1"])
    + dpdd("{}/DPDD/inputC", "{}/DPDD/target", ["val", "test"]),
    "lfdof flattened": two_splits("train_data", "test_data", "input/{0}_{1}.png", "ground_truth/{0}.png", LFDOF),
    "gopro by Restormer": two_splits("train/GoPro", "test/GoPro", "input/{0}-{1}.png", "target/{0}-{1}.png", frames(1)),
    "gopro by ConvIR": two_splits("GOPRO/train", "GOPRO/valid", "blur/{}_blur.png", "sharp/{}_gt.png"),
    "hide by Restormer": rows("test", "test/HIDE/input/{}.png", "test/HIDE/target/{}.png", ["1fromGOPR1096.MP4"]),
    "reside-its by OKNet": its("reside-indoor/train/hazy", "reside-indoor/train/gt")
    + sots_indoor("reside-indoor/test/hazy", "reside-indoor/test/gt"),
    "reside-its by DEA-Net": its("ITS/train/hazy", "ITS/train/clear") + sots_indoor("ITS/test/hazy", "ITS/test/clear"),
    "reside-its by DehazeFormer": [
        (split, hazy, hazy.replace("/hazy/", "/GT/"))
        for split, hazy, _ in its("RESIDE-IN/train/hazy", "") + sots_indoor("RESIDE-IN/test/hazy", "")
    ],
    "reside-its by Dehamer": its("train_indoor/haze", "train_indoor/clear_images"),
    "reside-ots by OKNet": ots("reside-outdoor/train/hazy", "reside-outdoor/train/gt")
    + sots_outdoor("reside-outdoor/test/hazy", "reside-outdoor/test/gt"),
    "sots-indoor as nyuhaze500": sots_indoor("nyuhaze500/hazy", "nyuhaze500/clear"),
    "dense-haze by ConvIR": ntire("Dense-Haze/train/hazy", "Dense-Haze/train/gt")[:5]
    + ntire("Dense-Haze/test/hazy", "Dense-Haze/test/gt")[5:],
    "nhr as synthesised": rows("train", "{0}_NighttimeHazy_{1}.png", "{0}_lowLight_{1}.png", NHR["train"]),
    "lolv1 by Retinexformer": two_splits("LOLv1/Train", "LOLv1/Test", "input/{}.png", "target/{}.png"),
    "lolv1 by LLFormer": two_splits("LOL/train", "LOL/test", "low/{}.png", "high/{}.png"),
    "lolv2-real by Retinexformer": two_splits(
        "LOLv2/Real_captured/Train", "LOLv2/Real_captured/Test", "Low/{}.png", "Normal/{}.png", LOL_V2
    ),
    "snow100k by WeatherDiffusion": rows("train", "snow100k/train/input/{}.jpg", "snow100k/train/gt/{}.jpg", SNOW),
    "snow100k by OKNet": rows("train", "Snow100K/train2500/Snow/{}.jpg", "Snow100K/train2500/Gt/{}.jpg", SNOW)
    + rows("test-2000", "Snow100K/test2000/Snow/{}.jpg", "Snow100K/test2000/Gt/{}.jpg", SNOW),
    "raindrop by WeatherDiffusion": [
        *rows("train", "raindrop/train/input/{}_rain.png", "raindrop/train/gt/{}_clean.png", [0, 1, 10]),
        *rows("test-a", "raindrop/test/input/{}_rain.png", "raindrop/test/gt/{}_rain.png", [0, 1]),
    ],
}


def picture(seed: str, height: int, width: int) -> np.ndarray:
    """Blotches that are the same for the same seed, and unlike those of any other."""
    coarse = np.random.default_rng(zlib.crc32(ascii(seed).encode())).integers(0, 256, (12, 12, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def save(path: Path, image: np.ndarray) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image[..., ::-1])[1].tobytes())
    return path


def write_miniature(name: str, root: Path, size: tuple[int, int] = (40, 48)) -> Path:
    """Write the tree of a layout, or of a key of REPACKAGED, into `root`, with images of `size` (height, width)."""
    height, width = size
    for _, degraded, clean in (PUBLISHED | REPACKAGED)[name]:
        border = 10 if name == "sots-indoor" else 0
        scene = picture(clean or degraded, height + 2 * border, width + 2 * border)
        veiled = scene[border : border + height, border : border + width] // 2 + picture(degraded, height, width) // 8
        for file, image in ((degraded, veiled), (clean, scene)):
            if file:
                save(root / file, image * np.uint16(257) if name == "dpdd" else image)
    for file in EXTRAS.get(name, []):
        save(root / file, picture(file, height, width))
    if name.startswith("dpdd"):  # these come with Restormer's copy
        np.save(root / "indoor_labels.npy", [2])
        np.save(root / "outdoor_labels.npy", [1, 3])
    (root / ".DS_Store").write_bytes(b"\0")
    return root
