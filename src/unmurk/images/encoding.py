"""Pixels to image files, keeping depth, alpha, colour and metadata wherever the format holds them."""

import struct
import zlib
from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from unmurk.errors import UnmurkError, import_extra, suggest
from unmurk.images.arrays import Pixels, as_rgb, split_alpha, to_integers
from unmurk.images.finding import FORMAT_OF_SUFFIX
from unmurk.images.metadata import read_exif, refreshed
from unmurk.images.photo import SRGB, Photo
from unmurk.support.files import write_atomically

QUALITY = 95
"""Of JPEG, AVIF and HEIC, all without chroma subsampling. The other formats are written losslessly."""

JPEG_SEGMENT = 65_000
_NAMES = {"exif": "EXIF", "xmp": "XMP", "iptc": "IPTC", "comment": "a comment", "png_text": "PNG text"}
_HOLDS = {
    "AVIF": {"exif", "xmp"},
    "BMP": set[str](),
    "HEIF": {"exif", "xmp"},
    "JPEG": {"exif", "xmp", "iptc", "comment"},
    "PNG": {"exif", "xmp", "png_text"},
    "TIFF": {"exif", "xmp", "iptc"},
    "WEBP": {"exif", "xmp"},
}
_PRIMARIES = {
    1: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    12: (0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
"""Of sRGB, BT.2020 and Display P3, by their CICP numbers."""


def write_image(path: Path, array: Pixels) -> None:
    """Atomically write uint8 or uint16 pixels (grey or RGB, with or without alpha), in the format of the suffix."""
    write_photo(Path(path), Photo(array))


def write_photo(path: Path, photo: Photo) -> None:
    write_atomically(path, encode_photo(photo, path))


def encode_photo(photo: Photo, path: Path, on_loss: Callable[[str], object] = lambda name: None) -> bytes:
    """The content for `path`: in `photo.format` if that can be written, or else in the format of the suffix.

    `on_loss` is told the name of each thing that the result will lack.
    """
    name = photo.format if photo.format in _ENCODERS else FORMAT_OF_SUFFIX.get(path.suffix.lower())
    if name is None:
        raise UnmurkError(f"Cannot write {path}: unknown image format. {suggest(path.suffix, FORMAT_OF_SUFFIX)}")
    if photo.pixels.dtype not in (np.uint8, np.uint16, np.float32):
        raise TypeError(f"Pixels to write must be uint8, uint16 or float32, not {photo.pixels.dtype}")
    try:
        photo = _fitted(photo, name)
        for loss in photo.lost:
            on_loss(loss)
        return _ENCODERS[name](photo)
    except (OSError, ValueError, RuntimeError) as error:
        raise UnmurkError(f"Cannot write {path}: {error}") from error


def _fitted(photo: Photo, name: str) -> Photo:
    """With only what the format can hold, and the rest under `lost`."""
    metadata, lost = refreshed(photo.metadata), [*photo.lost]
    for field, label in _NAMES.items():
        value = getattr(metadata, field)
        fits = field in _HOLDS[name] and not (name == "JPEG" and len(value) > JPEG_SEGMENT)
        if getattr(photo.metadata, field) and not (value and fits and not (name == "AVIF" and _is_rich(photo))):
            lost.append(label)
            metadata = replace(metadata, **{field: value[:0]})
    if name == "TIFF" and {ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo} & read_exif(metadata.exif).keys():
        lost.append("the camera's settings and location")
    profile = photo.icc_profile
    if photo.needs_cicp and name not in ("AVIF", "HEIF", "PNG"):
        profile = _profile_for(photo, name)
    if name == "BMP" and profile:
        lost.append("the colour profile")
    if (
        name != "PNG"
        and not (profile or photo.cicp)
        and any(kind == b"gAMA" and abs(int.from_bytes(data) - 45455) > 500 for kind, data in photo.png_colour)
    ):
        lost.append("PNG's gamma")
    pixels = np.atleast_3d(photo.pixels if name == "TIFF" else to_integers(photo.pixels))
    return replace(photo, pixels=pixels, icc_profile=profile, metadata=metadata, lost=tuple(lost))


def _profile_for(photo: Photo, name: str) -> bytes:
    import imagecodecs

    primaries, curve = photo.cicp or SRGB
    if primaries not in _PRIMARIES or curve not in (1, 2, 6, 13, 14, 15):
        raise ValueError(f"{name} cannot say that its colours are HDR or otherwise unusual. Write PNG, AVIF or HEIC")
    values = np.linspace(0, 1, 1024, dtype=np.float32)
    light = np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)
    corners = [number for x, y in np.reshape(_PRIMARIES[primaries], (3, 2)) for number in (x, y, 1)]
    return imagecodecs.cms_profile("rgb", whitepoint=(0.3127, 0.329, 1), primaries=corners, transferfunction=light)


def to_8_bits(pixels: Pixels) -> Pixels:
    pixels = to_integers(pixels)
    return pixels if pixels.dtype == np.uint8 else ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)


def _tags(photo: Photo) -> dict[str, Any]:
    """Under the names that Pillow and pillow-heif take."""
    exif = photo.metadata.exif and b"Exif\0\0" + photo.metadata.exif
    tags = {"icc_profile": photo.icc_profile, "exif": exif, "xmp": photo.metadata.xmp}
    return {key: value for key, value in tags.items() if value}


def _opencv(suffix: str, pixels: Pixels) -> bytes:
    import cv2

    if pixels.shape[2] >= 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
    succeeded, content = cv2.imencode(suffix, pixels)
    if not succeeded:
        raise ValueError(f"{suffix} cannot hold {pixels.shape[1]}×{pixels.shape[0]} pixels")
    return content.tobytes()


def _pillow(pixels: Pixels, name: str, **options: object) -> bytes:
    file = BytesIO()
    Image.fromarray(to_8_bits(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)).save(file, name, **options)
    return file.getvalue()


def _png(photo: Photo) -> bytes:
    """OpenCV's pixel data (Pillow has no 16-bit colour, and is slower) behind a header with the metadata."""
    pixels, metadata = photo.pixels, photo.metadata
    height, width, channels = pixels.shape
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    if channels == 2:  # OpenCV has no grey with alpha. These have the same bytes: 16-bit grey, and 8-bit RGBA.
        stored = pixels.astype(pixels.dtype.newbyteorder(">"), order="C")
        pixels = stored.view(">u2").astype(np.uint16) if pixels.itemsize == 1 else stored.view(np.uint8)
    content = _opencv(".png", pixels)
    file = BytesIO()
    file.write(content[:8])
    PngImagePlugin.putchunk(file, b"IHDR", header)
    after_header = file.tell()
    chunks = [*photo.png_colour, *metadata.png_text]
    if photo.needs_cicp and not photo.png_colour:
        chunks.append((b"cICP", bytes([*(photo.cicp or SRGB), 0, 1])))
    optional = {
        b"iCCP": photo.icc_profile and b"ICC profile\0\0" + zlib.compress(photo.icc_profile),
        b"eXIf": metadata.exif,
        b"iTXt": metadata.xmp and b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp,
        b"pHYs": struct.pack(">IIB", *(round(dpi / 0.0254) for dpi in metadata.dpi), 1) if metadata.dpi else None,
    }
    for kind, data in (*chunks, *optional.items()):
        if data:
            PngImagePlugin.putchunk(file, kind, data)
    file.write(memoryview(content)[after_header:])
    return file.getvalue()


def _jpeg(photo: Photo) -> bytes:
    (colour, alpha), metadata = split_alpha(photo.pixels), photo.metadata
    if (alpha != np.iinfo(alpha.dtype).max).any():
        raise ValueError("JPEG cannot hold its transparency")
    options = _tags(photo) | {"comment": metadata.comment, "dpi": metadata.dpi or (0, 0)}
    if iptc := metadata.iptc:  # as a Photoshop resource, in an APP13 segment
        resource = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0" + struct.pack(">I", len(iptc)) + iptc + bytes(len(iptc) % 2)
        options["extra"] = b"\xff\xed" + struct.pack(">H", 2 + len(resource)) + resource
    return _pillow(colour, "JPEG", quality=QUALITY, subsampling=0, **options)


def _webp(photo: Photo) -> bytes:
    if photo.pixels.shape[2] < 3:  # WebP stores grey as RGB, which a grey profile does not fit
        photo = replace(photo, icc_profile=None)
    return _pillow(photo.pixels, "WEBP", lossless=True, exact=True, method=1, quality=25, **_tags(photo))


def _bmp(photo: Photo) -> bytes:
    pixels = photo.pixels
    if pixels.shape[2] == 2:
        pixels = np.dstack([as_rgb(pixels), pixels[:, :, 1]])
    return _opencv(".bmp", to_8_bits(pixels))  # Pillow's BMP does not declare its alpha


def _tiff(photo: Photo) -> bytes:
    import tifffile

    from unmurk.images.tiff import IPTC, TEXT_TAGS, XMP

    pixels, metadata, exif = photo.pixels, photo.metadata, read_exif(photo.metadata.exif)
    # Pillow reads text as Latin-1, so this gives back the bytes.
    texts = {
        code: text.encode("latin-1", "replace") if isinstance(text, str) else text
        for code in TEXT_TAGS
        if (text := exif.get(code))
    }
    description = texts.pop(ExifTags.Base.ImageDescription, None)
    tags: list[Any] = [(code, "s", 0, text) for code, text in texts.items()]
    tags += [
        (code, kind, len(data), data) for code, kind, data in [(XMP, 1, metadata.xmp), (IPTC, 7, metadata.iptc)] if data
    ]
    channels, file = pixels.shape[2], BytesIO()
    tifffile.imwrite(
        file,
        pixels[:, :, 0] if channels == 1 else pixels,
        photometric="rgb" if channels >= 3 else "minisblack",
        planarconfig="contig",
        extrasamples=["unassalpha"] if channels in (2, 4) else None,
        iccprofile=photo.icc_profile,
        resolution=metadata.dpi,
        resolutionunit="inch" if metadata.dpi else None,
        description=description,
        extratags=tags,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=pixels.dtype.kind == "u",
        metadata=None,
    )
    return file.getvalue()


def _heif(photo: Photo) -> bytes:
    height, width, channels = photo.pixels.shape
    mode = ("L", "LA", "RGB", "RGBA")[channels - 1] + (";16" if photo.pixels.dtype == np.uint16 else "")
    tags, file = _tags(photo), BytesIO()
    if photo.cicp:
        tags |= dict(zip(("color_primaries", "transfer_characteristics"), photo.cicp, strict=True))
        tags |= {"matrix_coefficients": 6, "full_range_flag": 1}
    import_extra("pillow_heif", "heic").encode(
        mode, (width, height), photo.pixels.tobytes(), file, quality=QUALITY, chroma=444, **tags
    )
    return file.getvalue()


def _is_rich(photo: Photo) -> bool:
    """Pillow writes AVIF with metadata. imagecodecs writes it deep or with colour tags, but with no metadata."""
    return photo.pixels.itemsize > 1 or photo.needs_cicp


def _avif(photo: Photo) -> bytes:
    if not _is_rich(photo):
        return _pillow(photo.pixels, "AVIF", quality=QUALITY, subsampling="4:4:4", speed=8, **_tags(photo))
    import imagecodecs

    deep, (primaries, curve) = photo.pixels.itemsize > 1, photo.cicp or SRGB
    pixels = np.rint(photo.pixels * np.float32(1023 / 65535)).astype(np.uint16) if deep else photo.pixels
    colour = {"primaries": primaries, "transfer": curve, "matrix": 6, "iccprofile": photo.icc_profile}
    return bytes(imagecodecs.avif_encode(pixels, QUALITY, speed=8, bitspersample=10 if deep else 8, **colour))  # type: ignore[arg-type]


_ENCODERS = {"AVIF": _avif, "BMP": _bmp, "HEIF": _heif, "JPEG": _jpeg, "PNG": _png, "TIFF": _tiff, "WEBP": _webp}
