"""Image files to upright pixels, at their full depth.

No one library does that. Pillow reads the headers, but cuts deep colour to 8 bits and passes over missing data. So
JPEG's pixels come from simplejpeg, PNG's from OpenCV, TIFF's from tifffile and deep AVIF's from imagecodecs.
"""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path, PurePath

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from unmurk.errors import UnmurkError, import_extra
from unmurk.images.arrays import Pixels, as_rgb, to_integers
from unmurk.images.finding import RAW_SUFFIXES
from unmurk.images.metadata import read_exif
from unmurk.images.photo import Metadata, Photo, check_size, upright
from unmurk.images.pillow import pillow_pixels, profile_of

MAX_PIXELS = 250_000_000

# Known by content, whatever the name. Browsers save the last two as .jpg.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "GIF")
_HEIF_BRANDS = (b"ftypheic", b"ftypheix", b"ftypheim", b"ftypheis", b"ftyphevc", b"ftypmif1", b"ftypmsf1")
_PNG_COLOUR = (b"cICP", b"cHRM", b"gAMA", b"sRGB", b"mDCV", b"cLLI")
_PNG_XMP = b"XML:com.adobe.xmp\0"
_JPEG_DATA_MISSING = ("remature end", "bad Huffman", "bad arithmetic", "instead of RST")
"""Among libjpeg's warnings. The others, such as for stray bytes, leave the picture whole."""


def read_rgb(path: Path) -> Pixels:
    return as_rgb(to_integers(read_photo(path).pixels))


def decode_rgb(content: bytes, name: str, strict: bool = True) -> Pixels:
    """Upright HWC RGB, uint8 or uint16. Grey is expanded and alpha dropped. `name` is for error messages.

    Unless `strict`, a JPEG's missing data is filled in.
    """
    return as_rgb(to_integers(decode_photo(content, name, strict=strict).pixels))


def read_still(path: Path, max_pixels: int = MAX_PIXELS) -> Photo:
    """As `read_photo`, but an error for a file of which that would drop pages or frames."""
    photo = read_photo(path, max_pixels)
    if photo.frames > 1:
        raise UnmurkError(f"{path} has {photo.frames} pages or frames. Save each as a file of its own")
    return photo


def read_photo(path: Path, max_pixels: int = MAX_PIXELS) -> Photo:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise UnmurkError(f"Cannot read {path}: {error.strerror}") from error
    return decode_photo(content, str(path), max_pixels)


def decode_photo(content: bytes, name: str, max_pixels: int = MAX_PIXELS, strict: bool = True) -> Photo:
    try:
        is_raw = PurePath(name).suffix.lower() in RAW_SUFFIXES
        if is_raw or content[:2] in (b"II", b"MM"):
            from unmurk.images import tiff

            return (tiff.decode_raw if is_raw else tiff.decode_tiff)(content, max_pixels)
        if content[4:12] in _HEIF_BRANDS and b"avif" not in content[16:32]:
            return _decode_heif(content, max_pixels)
        return _decode(content, max_pixels, strict)
    except UnidentifiedImageError as error:
        cause = "it is damaged, or not a kind of PNG, JPEG, WebP, TIFF, BMP, AVIF or HEIC that unmurk reads"
        raise UnmurkError(f"Cannot read {name}: {cause if content else 'the file is empty'}") from error
    except Exception as error:  # codecs raise anything from SyntaxError to struct.error on damaged files
        raise UnmurkError(f"Cannot read {name}: {str(error).strip() or type(error).__name__}") from error


def _open(content: bytes) -> Image.Image:
    """`Image.open` without its limit, which is the host's to set and would refuse a phone's 200 megapixels."""
    for load_plugins in (Image.preinit, Image.init):
        load_plugins()
        for factory, accepts in (Image.OPEN[name] for name in _FORMATS if name in Image.OPEN):
            if accepts and accepts(content[:16]) is True:
                with suppress(SyntaxError, IndexError, TypeError, struct.error):
                    return factory(BytesIO(content), "")
    raise UnidentifiedImageError


def _decode(content: bytes, max_pixels: int, strict: bool) -> Photo:
    image = _open(content)
    check_size(image.size, max_pixels)
    info, iptc = image.info, image.info.get("photoshop", {}).get(0x0404, b"")
    exif = info.get("exif", b"").removeprefix(b"Exif\0\0")
    metadata = Metadata(exif, info.get("xmp", b""), iptc, info.get("comment", b""), info.get("dpi"))
    if image.format in ("JPEG", "MPO"):  # a phone's JPEG is followed by a preview or a gain map
        extras = {"a gain map or second picture": "mp" in info, "a motion photo's clip": b"MotionPhoto" in metadata.xmp}
        lost = tuple(name for name, is_there in extras.items() if is_there)
        photo = Photo(_jpeg_pixels(image, content, strict), profile_of(image), metadata, "JPEG", lost=lost)
    else:
        pixels = {"PNG": _png_pixels, "AVIF": _avif_pixels}.get(
            str(image.format), lambda image, _: pillow_pixels(image)
        )
        photo = Photo(pixels(image, content), profile_of(image), metadata, image.format, getattr(image, "n_frames", 1))
    if image.format == "PNG":
        photo = _with_png_chunks(photo, content)
    elif image.format == "AVIF" and (box := content.find(b"colrnclx")) > 0:  # Pillow does not pass it on
        photo = replace(photo, cicp=struct.unpack_from(">HH", content, box + 8))
    orientation = read_exif(photo.metadata.exif).get(ExifTags.Base.Orientation)
    if orientation is None and b"Orientation" in metadata.xmp:
        with suppress(SyntaxError, ValueError):
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)  # which reads XMP's
    return replace(photo, pixels=upright(photo.pixels, orientation))


def _jpeg_pixels(image: Image.Image, content: bytes, strict: bool) -> Pixels:
    space = {"L": "GRAY", "RGB": "RGB"}.get(image.mode, "CMYK")
    try:
        pixels = simplejpeg.decode_jpeg(content, space, fastdct=False, fastupsample=False, strict=True)
    except ValueError as error:
        if strict and any(warning in str(error) for warning in _JPEG_DATA_MISSING):
            raise ValueError(f"the file is truncated, or part of its data is missing ({error})") from error
        return pillow_pixels(image)
    return pillow_pixels(image) if space == "CMYK" else pixels[:, :, 0] if space == "GRAY" else pixels


def _png_pixels(image: Image.Image, content: bytes) -> Pixels:
    if content.rfind(b"IEND") < 0:
        raise ValueError("the file is truncated")
    stored_as = image.tile[0].args  # type: ignore[attr-defined]
    if stored_as in ("RGB;16B", "RGBA;16B", "LA;16B"):
        pixels = _opencv_pixels(content, alpha=image.has_transparency_data)
        return pixels[:, :, [0, 3]] if stored_as == "LA;16B" else pixels
    if image.mode == "RGB" and not image.has_transparency_data:
        return _opencv_pixels(content, alpha=False)
    return pillow_pixels(image)


def _with_png_chunks(photo: Photo, content: bytes) -> Photo:
    """They may also follow the pixels, where Pillow looks only after decoding them."""
    colour, text, metadata = [], [], photo.metadata
    for kind, data in _png_chunks(content):
        if kind in _PNG_COLOUR:
            colour.append((kind, data))
        elif kind == b"eXIf":
            metadata = replace(metadata, exif=data.removeprefix(b"Exif\0\0"))
        elif kind == b"iTXt" and data.startswith(_PNG_XMP):
            packed, body = data[len(_PNG_XMP)], data[len(_PNG_XMP) + 2 :].split(b"\0", 2)[-1]
            metadata = replace(metadata, xmp=zlib.decompressobj().decompress(body, 2**24) if packed else body)
        elif kind == b"zTXt" and data.startswith(b"Raw profile type exif\0"):  # ImageMagick's, in hexadecimal
            lines = zlib.decompressobj().decompress(data[23:], 2**24).split(b"\n")[3:]
            metadata = replace(metadata, exif=bytes.fromhex(b"".join(lines).decode()).removeprefix(b"Exif\0\0"))
        elif kind in (b"tEXt", b"zTXt", b"iTXt"):
            text.append((kind, data))
    cicp = next(((data[0], data[1]) for kind, data in colour if kind == b"cICP"), None)
    return replace(photo, metadata=replace(metadata, png_text=tuple(text)), png_colour=tuple(colour), cicp=cicp)


def _png_chunks(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    file = BytesIO(content)
    file.seek(8)
    chunks = PngImagePlugin.ChunkStream(file)
    while (chunk := chunks.read())[0] != b"IEND":
        kind, start, length = chunk
        if kind != b"IDAT":
            yield kind, content[start : start + length]
        file.seek(start + length + 4)


def _avif_pixels(image: Image.Image, content: bytes) -> Pixels:
    flags = content[content.find(b"av1C") + 6]
    if not flags & 0x40 or getattr(image, "is_animated", False):  # AV1's flags for 10 and for 12 bits
        return pillow_pixels(image)
    import imagecodecs

    return np.rint(imagecodecs.avif_decode(content) * np.float32(65535 / (4095 if flags & 0x20 else 1023))).astype("u2")


def _decode_heif(content: bytes, max_pixels: int) -> Photo:
    """libheif turns it upright by the container's orientation, which EXIF only repeats."""
    file = import_extra("pillow_heif", "heic").open_heif(BytesIO(content), convert_hdr_to_8bit=False)
    check_size(file.size, max_pixels)
    info, is_sequence = file.info, content[8:12] in (b"hevc", b"msf1")
    metadata = Metadata((info.get("exif") or b"").removeprefix(b"Exif\0\0"), info.get("xmp") or b"")
    extras = {"a gain map or second picture": len(file) > 1 or info.get("aux"), "a depth map": info.get("depth_images")}
    tags = info.get("nclx_profile")
    return Photo(
        np.array(file),
        info.get("icc_profile") or None,
        metadata,
        "HEIF",
        len(file) if is_sequence else 1,
        (tags["color_primaries"], tags["transfer_characteristics"]) if tags else None,
        lost=tuple(name for name, is_there in extras.items() if is_there),
    )


def _opencv_pixels(content: bytes, alpha: bool) -> Pixels:
    import cv2

    colour = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED if alpha else colour)
    if pixels is None:
        raise ValueError("the file is truncated or damaged")
    return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA if pixels.shape[2] == 4 else cv2.COLOR_BGR2RGB) if alpha else pixels
