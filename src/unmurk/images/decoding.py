"""Image files to upright pixels, at their full depth.

No one library does that. Pillow cuts 16-bit colour to 8 bits, so OpenCV decodes it in PNG and tifffile in TIFF. OpenCV
also takes plain JPEG and PNG, where it is faster. Pillow decodes the rest.
"""

import operator
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from unmurk.errors import UnmurkError, import_extra
from unmurk.images.arrays import Pixels, as_rgb, split_alpha

MAX_PIXELS = 250_000_000

# Known by content, whatever the name. Browsers save the last two as .jpg.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "GIF")
_HEIF_BRANDS = (b"ftypheic", b"ftypheix", b"ftypheim", b"ftypheis", b"ftyphevc", b"ftypmif1", b"ftypmsf1")


@dataclass(frozen=True)
class Photo:
    pixels: Pixels
    """Upright, uint8 or uint16: HW for grey, or HWC with grey and alpha, RGB or RGBA."""

    icc_profile: bytes | None = None
    exif: Image.Exif = field(default_factory=Image.Exif)
    """Without the orientation, which has been applied."""

    format: str | None = None
    """Pillow's name for the format that it was read from."""

    frames: int = 1
    """How many pages or frames the file has. `pixels` is the first."""


def read_rgb(path: Path) -> Pixels:
    return as_rgb(read_photo(path).pixels)


def decode_rgb(content: bytes, name: str) -> Pixels:
    """Upright HWC RGB, uint8 or uint16. Grey is expanded and alpha dropped. `name` is for error messages."""
    return as_rgb(decode_photo(content, name).pixels)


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


def decode_photo(content: bytes, name: str, max_pixels: int = MAX_PIXELS) -> Photo:
    try:
        if content[4:12] in _HEIF_BRANDS:
            return _decode_heif(content, max_pixels)
        return _decode_tiff(content, max_pixels) if content[:2] in (b"II", b"MM") else _decode(content, max_pixels)
    except UnidentifiedImageError as error:
        cause = "it is damaged, or not a kind of PNG, JPEG, WebP, TIFF, BMP or HEIC that unmurk reads"
        raise UnmurkError(f"Cannot read {name}: {cause if content else 'the file is empty'}") from error
    except Exception as error:  # codecs raise anything from SyntaxError to struct.error on damaged files
        raise UnmurkError(f"Cannot read {name}: {str(error).strip() or type(error).__name__}") from error


def _check_size(size: tuple[int, int], max_pixels: int) -> None:
    if size[0] * size[1] > max_pixels:
        raise ValueError(f"it has more than {max_pixels // 10**6} megapixels")


def _open(content: bytes) -> Image.Image:
    """`Image.open` without its limit, which is the host's to set and would refuse a phone's 200 megapixels."""
    for load_plugins in (Image.preinit, Image.init):
        load_plugins()
        for factory, accepts in (Image.OPEN[name] for name in _FORMATS if name in Image.OPEN):
            if accepts and accepts(content[:16]) is True:
                with suppress(SyntaxError, IndexError, TypeError, struct.error):
                    return factory(BytesIO(content), "")
    raise UnidentifiedImageError


def _decode(content: bytes, max_pixels: int) -> Photo:
    image = _open(content)
    _check_size(image.size, max_pixels)
    if image.format == "PNG" and content.rfind(b"IEND") < 0:
        raise ValueError("the file is truncated")
    exif = _read_exif(image)
    pixels = _upright(_pixels(image, content), exif.pop(ExifTags.Base.Orientation, 1))
    if image.format == "MPO":  # a phone's JPEG, followed by a preview or a gain map
        return Photo(pixels, _profile(image), exif, "JPEG")
    return Photo(pixels, _profile(image), exif, image.format, getattr(image, "n_frames", 1))


def _decode_tiff(content: bytes, max_pixels: int) -> Photo:
    import tifffile

    file = tifffile.TiffFile(BytesIO(content))
    page = file.pages.first if file.pages else None
    ends = [] if page is None else list(map(operator.add, page.dataoffsets, page.databytecounts))
    if page is None or not ends or max(ends) > len(content):
        raise ValueError("the file is truncated")
    _check_size((page.imagewidth, page.imagelength), max_pixels)
    frames = 1 + sum(not other.aspage().is_reduced for other in file.pages[1:])
    colours = {tifffile.PHOTOMETRIC.MINISBLACK: 1, tifffile.PHOTOMETRIC.RGB: 3}.get(page.photometric)  # type: ignore[call-overload]
    if page.dtype != np.uint16 or page.bitspersample != 16 or page.samplesperpixel == 1 or not colours:
        image = Image.open(BytesIO(content), formats=["TIFF"])
        return Photo(_pillow_pixels(image), _profile(image), format="TIFF", frames=frames)  # Pillow turns it upright

    if page.compression == tifffile.COMPRESSION.LZW and colours == 3 and page.axes == "YXS":
        pixels = _opencv_pixels(content, alpha=True)  # tifffile needs another package for LZW; OpenCV turns it upright
    else:
        pixels = np.moveaxis(page.asarray(), page.axes.index("S"), 2)
        pixels = _upright(pixels, page.tags.valueof("Orientation", 1))
    extra = page.extrasamples[0] if page.extrasamples else tifffile.EXTRASAMPLE.UNASSALPHA
    pixels = pixels[:, :, : colours + (extra != tifffile.EXTRASAMPLE.UNSPECIFIED)]
    if extra == tifffile.EXTRASAMPLE.ASSOCALPHA:  # colour premultiplied by alpha
        colour, alpha = split_alpha(pixels)
        colour[:] = np.rint(colour * (np.float32(65535) / np.maximum(alpha, 1))).clip(0, 65535)
    return Photo(np.ascontiguousarray(pixels), page.iccprofile, format="TIFF", frames=frames)


def _decode_heif(content: bytes, max_pixels: int) -> Photo:
    file = import_extra("pillow_heif", "heic").open_heif(BytesIO(content), convert_hdr_to_8bit=False)
    _check_size(file.size, max_pixels)
    exif = Image.Exif()
    exif.load(file.info.get("exif") or b"")
    exif.pop(ExifTags.Base.Orientation, None)  # libheif has applied the container's own, which EXIF only repeats
    return Photo(np.array(file), file.info.get("icc_profile") or None, exif, "HEIF", len(file))


def _read_exif(image: Image.Image) -> Image.Exif:
    try:
        return Image.Image.getexif(image)  # PNG's override would decode the whole image first
    except (SyntaxError, ValueError):  # viewers show a photo whose EXIF is damaged, as it is stored
        return Image.Exif()


def _profile(image: Image.Image) -> bytes | None:
    return None if image.mode in ("CMYK", "LAB") else image.info.get("icc_profile") or None  # those two become sRGB


def _pixels(image: Image.Image, content: bytes) -> Pixels:
    stored_as = image.tile[0].args if image.format == "PNG" else None  # type: ignore[attr-defined]
    if stored_as in ("RGB;16B", "RGBA;16B", "LA;16B"):
        pixels = _opencv_pixels(content, alpha=image.has_transparency_data)
        return pixels[:, :, [0, 3]] if stored_as == "LA;16B" else pixels
    if image.format in ("JPEG", "MPO", "PNG") and image.mode == "RGB" and not image.has_transparency_data:
        return _opencv_pixels(content, alpha=False)
    return _pillow_pixels(image)


def _opencv_pixels(content: bytes, alpha: bool) -> Pixels:
    import cv2

    colour = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED if alpha else colour)
    if pixels is None:
        raise ValueError("the file is truncated or damaged")
    return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA if pixels.shape[2] == 4 else cv2.COLOR_BGR2RGB) if alpha else pixels


def _pillow_pixels(image: Image.Image) -> Pixels:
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


def _upright(pixels: Pixels, orientation: object) -> Pixels:
    """Undo one of EXIF's eight orientations."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
