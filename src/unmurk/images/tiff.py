"""Reading TIFF, and camera RAW, most of which is TIFF on the outside."""

import operator
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
import tifffile
from PIL import ExifTags, Image

from unmurk.errors import import_extra
from unmurk.images.arrays import Pixels, split_alpha, white_of
from unmurk.images.photo import Metadata, Photo, check_size, upright
from unmurk.images.pillow import pillow_pixels, profile_of

_Kind = tifffile.PHOTOMETRIC
_COLOURS: dict[int, int] = {_Kind.MINISBLACK: 1, _Kind.MINISWHITE: 1, _Kind.RGB: 3}
_Tag = ExifTags.Base
TEXT_TAGS = _Tag.ImageDescription, _Tag.Make, _Tag.Model, _Tag.DateTime, _Tag.Artist, _Tag.Copyright
XMP, IPTC = 700, 33723


def decode_tiff(content: bytes, max_pixels: int) -> Photo:
    file = tifffile.TiffFile(BytesIO(content))
    every = [page.aspage() for page in file.pages]
    if every and (every[0].is_dng or content[8:10] == b"CR" or (every[0].is_reduced and every[0].subifds)):
        return decode_raw(content, max_pixels)
    pages = [page for page in every if not (page.is_reduced or page.is_mask)] or every[:1]
    ends = list(map(operator.add, pages[0].dataoffsets, pages[0].databytecounts)) if pages else []
    if not ends or max(ends) > len(content):
        raise ValueError("the file is truncated")
    page = pages[0]
    check_size((page.imagewidth, page.imagelength), max_pixels)
    metadata, lost = _metadata(content, page)
    if page.photometric in _COLOURS and page.bitspersample >= 8:
        pixels, profile = upright(_samples(page), page.tags.valueof("Orientation", 1)), page.iccprofile
    else:  # palettes, CMYK, YCbCr and the like. Pillow turns them upright
        image = Image.open(BytesIO(content), formats=["TIFF"])
        image.seek(page.index)
        pixels, profile = pillow_pixels(image), profile_of(image)
    return Photo(pixels, profile, metadata, "TIFF", len(pages), lost=lost)


def decode_raw(content: bytes, max_pixels: int) -> Photo:
    """Developed to 16-bit sRGB, with the camera's white balance and LibRaw's brightness."""
    with import_extra("rawpy", "raw").imread(BytesIO(content)) as raw:
        check_size((raw.sizes.width, raw.sizes.height), max_pixels)
        pixels = raw.postprocess(output_bps=16, use_camera_wb=True, gamma=(2.4, 12.92))
    metadata, lost = Metadata(), tuple[str, ...](["EXIF"])
    with suppress(ValueError):  # it is not TIFF
        metadata, lost = _metadata(content, tifffile.TiffFile(BytesIO(content)).pages.first)
    return Photo(pixels, None, metadata, "TIFF", lost=lost)


def _samples(page: Any) -> Pixels:
    if page.dtype.kind != "f" and (page.dtype.kind != "u" or page.bitspersample > 16):
        raise ValueError(
            "its samples are signed or 32-bit integers, which have no fixed white. Save it with 8 or 16 bits"
        )
    pixels, colours = page.asarray(), _COLOURS[page.photometric]
    pixels = np.moveaxis(pixels, page.axes.index("S"), 2) if "S" in page.axes else pixels[:, :, None]
    if pixels.dtype.kind == "f":
        pixels = pixels.astype(np.float32, copy=False)
        if not -0.05 <= pixels.min() <= pixels.max() <= 1.05:
            raise ValueError(f"its values run from {pixels.min():g} to {pixels.max():g}. Scale them to between 0 and 1")
    elif page.bitspersample not in (8, 16):
        pixels = np.rint(pixels * np.float32(65535 / (2**page.bitspersample - 1))).astype(np.uint16)
    extra = page.extrasamples[0] if page.extrasamples else tifffile.EXTRASAMPLE.UNASSALPHA
    pixels = pixels[:, :, : colours + (extra != tifffile.EXTRASAMPLE.UNSPECIFIED)]
    (colour, alpha), white = split_alpha(pixels), white_of(pixels.dtype)
    if page.photometric == _Kind.MINISWHITE:
        colour[:] = white - colour
    if extra == tifffile.EXTRASAMPLE.ASSOCALPHA:  # colour premultiplied by alpha
        straight = (colour * (np.float32(white) / np.maximum(alpha, np.float32(1e-6)))).clip(0, white)
        colour[:] = straight if white == 1 else np.rint(straight)
    return pixels[:, :, 0] if pixels.shape[2] == 1 else pixels


def _metadata(content: bytes, page: Any) -> tuple[Metadata, tuple[str, ...]]:
    """A TIFF's own tags are its EXIF, so those that describe the scene are gathered into a block of their own."""

    def stored(code: int) -> bytes:
        tag = page.tags.get(code)
        return content[tag.valueoffset : tag.valueoffset + tag.valuebytecount] if tag else b""

    exif, block, lost = Image.Exif(), b"", ["layers"] * (37724 in page.tags)
    exif.update({code: text for code in TEXT_TAGS if (text := stored(code).rstrip(b"\0"))})
    if page.shaped_description or page.is_imagej:  # these describe the layout
        exif.pop(_Tag.ImageDescription, None)
    try:
        if inner := [code for code in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo) if code in page.tags]:
            source = Image.Exif()
            source.load_from_fp(BytesIO(content))
            exif.update({code: dict(source.get_ifd(code)) for code in inner})
            details = exif.get(ExifTags.IFD.Exif, {})
            details.pop(ExifTags.IFD.Interop, None)
            lost += ["maker notes"] * bool(details.pop(_Tag.MakerNote, None))
        block = exif.tobytes().removeprefix(b"Exif\0\0") if exif else b""
    except Exception:  # tags of the wrong type must not cost the picture
        lost.append("EXIF")
    has_dpi = "XResolution" in page.tags and page.resolutionunit in (tifffile.RESUNIT.INCH, tifffile.RESUNIT.CENTIMETER)
    dpi = page.get_resolution(tifffile.RESUNIT.INCH) if has_dpi else None
    return Metadata(block, stored(XMP), stored(IPTC), dpi=dpi), tuple(lost)
