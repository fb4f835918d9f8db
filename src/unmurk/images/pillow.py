"""Pixels and colour from an image that Pillow has opened."""

from io import BytesIO

import numpy as np
from PIL import Image

from unmurk.images.arrays import Pixels


def profile_of(image: Image.Image) -> bytes | None:
    return None if image.mode in ("CMYK", "LAB") else image.info.get("icc_profile") or None  # those two become sRGB


def pillow_pixels(image: Image.Image) -> Pixels:
    if image.mode.startswith("I;16"):
        return np.array(image).astype(np.uint16, copy=False)
    if image.mode in ("I", "F"):
        raise ValueError("its samples are signed or 32-bit, which have no fixed white. Save it with 8 or 16 bits")
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        source, target = BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        return np.array(ImageCms.profileToProfile(image, source, target, outputMode="RGB"))
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")
    return np.array(image if image.mode == mode else image.convert(mode))
