"""Metadata made fit for the restored pixels: upright, with no trace of the old picture, and perhaps with no place."""

import re
import struct
from contextlib import suppress
from dataclasses import replace
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from PIL import ExifTags, Image

from unmurk.images.photo import Metadata

_EMBEDDED_JPEG = re.compile(rb"\xff\xd8\xff[\xc0-\xfe].*?\xff\xd9", re.DOTALL)
_STALE_XMP = (
    r"tiff:Orientation|xa?mp:Thumbnails|xmpNote:|hdrgm:|HDRGainMap:|G?Container:|GCamera:(Motion|Micro)|GDepth:|GImage:"
)
_PLACE_XMP = (
    r"(?i:[\w-]+:\w*(GPS|Latitude|Longt?itude|Altitude|Location|City|Country|Province|Address))|photoshop:State"
)


def read_exif(content: bytes) -> Image.Exif:
    exif = Image.Exif()
    with suppress(SyntaxError, ValueError, struct.error):  # viewers show a photo whose EXIF is damaged
        exif.load(content)
        return exif
    return Image.Exif()


def refreshed(metadata: Metadata) -> Metadata:
    return replace(metadata, exif=_refreshed_exif(metadata.exif), xmp=_xmp_without(metadata.xmp, _STALE_XMP))


def without_place(metadata: Metadata) -> tuple[Metadata, tuple[str, ...]]:
    """And what else had to go, because it can name the place in ways that cannot be picked out."""
    exif, content = read_exif(metadata.exif), b""
    exif.pop(ExifTags.IFD.GPSInfo, None)
    exif.pop(ExifTags.Base.XMLPacket, None)
    maker_notes = exif.get_ifd(ExifTags.IFD.Exif).pop(ExifTags.Base.MakerNote, None)
    with suppress(Exception):  # tags of the wrong type, which some cameras write
        content = exif.tobytes().removeprefix(b"Exif\0\0") if exif else b""
    gone = {
        "maker notes": maker_notes,
        "IPTC": metadata.iptc,
        "PNG text": metadata.png_text,
        "EXIF": exif and not content,
    }
    kept = replace(metadata, exif=content, xmp=_xmp_without(metadata.xmp, _PLACE_XMP), iptc=b"", png_text=())
    return kept, tuple(name for name, was_there in gone.items() if was_there)


def _refreshed_exif(exif: bytes) -> bytes:
    """Edited in place, so that nothing moves: the orientation is reset, and thumbnails are unlinked and wiped."""
    content = bytearray(_EMBEDDED_JPEG.sub(lambda found: bytes(len(found[0])), exif))
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (start,) = struct.unpack_from(f"{order}I", content, 4)
        end = start + 2 + 12 * struct.unpack_from(f"{order}H", content, start)[0]
        for entry in range(start + 2, end, 12):
            if struct.unpack_from(f"{order}H", content, entry)[0] == ExifTags.Base.Orientation:
                struct.pack_into(f"{order}HIHH", content, entry + 2, 3, 1, 1, 0)
        struct.pack_into(f"{order}I", content, end, 0)
    except struct.error:
        return b""
    return bytes(content)


def _xmp_without(xmp: bytes, names: str) -> bytes:
    if not re.search(names, xmp.decode("latin-1")):
        return xmp
    try:
        document = minidom.parseString(xmp.strip(b"\0 \r\n"))
    except ExpatError:
        return b""
    for element in document.getElementsByTagName("*"):
        if re.match(names, element.tagName) and element.parentNode:
            element.parentNode.removeChild(element)
        for name in [name for name in element.attributes.keys() if re.match(names, name) and "xmlns" not in name]:  # noqa: SIM118
            element.removeAttribute(name)
    return "".join(node.toxml() for node in document.childNodes).encode()
