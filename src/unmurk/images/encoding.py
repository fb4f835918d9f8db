"""Pixels to image files, keeping depth, alpha, colour profile and EXIF wherever the format holds them."""

import struct
import zlib
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from unmurk.errors import UnmurkError, import_extra, suggest
from unmurk.images.arrays import Pixels, as_rgb, split_alpha
from unmurk.images.decoding import Photo
from unmurk.images.finding import FORMAT_OF_SUFFIX
from unmurk.support.files import write_atomically

QUALITY = 95
"""Of JPEG and HEIC, both without chroma subsampling. The other formats are written losslessly."""


def write_image(path: Path, array: Pixels) -> None:
    """Atomically write uint8 or uint16 pixels (grey or RGB, with or without alpha), in the format of the suffix."""
    write_photo(Path(path), Photo(array))


def write_photo(path: Path, photo: Photo) -> None:
    write_atomically(path, encode_photo(photo, path))


def encode_photo(photo: Photo, path: Path) -> bytes:
    """The content for `path`: in `photo.format` if that can be written, or else in the format of the suffix."""
    if photo.pixels.dtype not in (np.uint8, np.uint16):
        raise TypeError(f"Pixels to write must be uint8 or uint16, not {photo.pixels.dtype}")
    name = photo.format if photo.format in _ENCODERS else FORMAT_OF_SUFFIX.get(path.suffix.lower())
    if name is None:
        raise UnmurkError(f"Cannot write {path}: unknown image format. {suggest(path.suffix, FORMAT_OF_SUFFIX)}")
    try:
        return _ENCODERS[name](np.atleast_3d(photo.pixels), photo.icc_profile, _exif_bytes(photo.exif))
    except (OSError, ValueError, RuntimeError) as error:
        raise UnmurkError(f"Cannot write {path}: {error}") from error


def to_8_bits(pixels: Pixels) -> Pixels:
    return pixels if pixels.dtype == np.uint8 else ((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8)


def _exif_bytes(exif: Image.Exif) -> bytes:
    try:
        return exif.tobytes() if exif else b""
    except Exception:  # tags of the wrong type, which some cameras write, must not cost the picture
        return b""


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


def _png(pixels: Pixels, profile: bytes | None, exif: bytes) -> bytes:
    """OpenCV's pixel data (Pillow has no 16-bit colour, and is slower) behind a header with the metadata."""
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
    if profile:
        PngImagePlugin.putchunk(file, b"iCCP", b"ICC profile\0\0", zlib.compress(profile))
    if exif:
        PngImagePlugin.putchunk(file, b"eXIf", exif.removeprefix(b"Exif\0\0"))
    file.write(memoryview(content)[after_header:])
    return file.getvalue()


def _jpeg(pixels: Pixels, profile: bytes | None, exif: bytes) -> bytes:
    colour, alpha = split_alpha(pixels)
    if (alpha != np.iinfo(alpha.dtype).max).any():
        raise ValueError("JPEG cannot hold its transparency")
    return _pillow(colour, "JPEG", quality=QUALITY, subsampling=0, icc_profile=profile, exif=exif)


def _webp(pixels: Pixels, profile: bytes | None, exif: bytes) -> bytes:
    profile = profile if pixels.shape[2] >= 3 else None  # WebP stores grey as RGB, which a grey profile does not fit
    return _pillow(pixels, "WEBP", lossless=True, exact=True, method=1, quality=25, icc_profile=profile, exif=exif)


def _bmp(pixels: Pixels, profile: bytes | None, exif: bytes) -> bytes:
    if pixels.shape[2] == 2:
        pixels = np.dstack([as_rgb(pixels), pixels[:, :, 1]])
    return _opencv(".bmp", to_8_bits(pixels))  # Pillow's BMP does not declare its alpha


def _tiff(pixels: Pixels, profile: bytes | None, exif: bytes) -> bytes:
    import tifffile

    channels = pixels.shape[2]
    file = BytesIO()
    tifffile.imwrite(
        file,
        pixels[:, :, 0] if channels == 1 else pixels,
        photometric="rgb" if channels >= 3 else "minisblack",
        planarconfig="contig",
        extrasamples=["unassalpha"] if channels in (2, 4) else None,
        iccprofile=profile,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        metadata=None,
    )
    return file.getvalue()


def _heif(pixels: Pixels, profile: bytes | None, exif: bytes) -> bytes:
    height, width, channels = pixels.shape
    mode = ("L", "LA", "RGB", "RGBA")[channels - 1] + (";16" if pixels.dtype == np.uint16 else "")
    metadata = {key: value for key, value in (("icc_profile", profile), ("exif", exif)) if value}
    file = BytesIO()
    import_extra("pillow_heif", "heic").encode(
        mode, (width, height), pixels.tobytes(), file, quality=QUALITY, chroma=444, **metadata
    )
    return file.getvalue()


_ENCODERS = {"BMP": _bmp, "HEIF": _heif, "JPEG": _jpeg, "PNG": _png, "TIFF": _tiff, "WEBP": _webp}
