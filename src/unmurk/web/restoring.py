"""One upload to its result, and to the two previews that the page shows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2

from unmurk.images.decoding import read_still
from unmurk.images.encoding import encode_photo, to_8_bits
from unmurk.images.photo import Photo
from unmurk.inference.auto import Auto
from unmurk.inference.restorer import Restorer
from unmurk.web import MAX_MEGAPIXELS

PREVIEW_SIDE = 2048


def restore_upload(model: Restorer | Auto, upload: Path, result: Path, tell: Callable[[str], None]) -> dict[str, Any]:
    """Write `result`, with before.png and after.png beside it. `tell` gets the name of each stage."""
    tell("Reading")
    photo = read_still(upload, MAX_MEGAPIXELS * 10**6)
    chosen, pixels = model.choose(photo.pixels), photo.pixels
    for name, restorer in chosen.items():
        tell(f"Restoring with {name}" if name else "Restoring")
        pixels = restorer(pixels)
    tell("Saving")
    same_format, lost = result.suffix == upload.suffix, list[str]()
    restored = replace(photo, pixels=pixels, format=photo.format if same_format else None)
    unchanged = same_format and not chosen  # saving it again would only lose
    result.write_bytes(upload.read_bytes() if unchanged else encode_photo(restored, result, lost.append))
    for name, side in (("before.png", photo), ("after.png", restored)):
        result.with_name(name).write_bytes(encode_photo(_preview(side), Path(name)))
    return {"applied": list(chosen) if isinstance(model, Auto) else None, "lost": lost}


def _preview(photo: Photo) -> Photo:
    """Browsers show neither TIFF nor HEIC, and need no more than a screen of pixels."""
    height, width = photo.pixels.shape[:2]
    factor = min(1, PREVIEW_SIDE / max(height, width))
    size = max(1, round(width * factor)), max(1, round(height * factor))
    return Photo(
        to_8_bits(cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA)), photo.icc_profile, cicp=photo.cicp
    )
