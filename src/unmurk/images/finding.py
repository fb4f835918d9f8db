"""Which files in a folder tree are images."""

import os
from collections.abc import Collection
from pathlib import Path

from unmurk.errors import UnmurkError

FORMAT_OF_SUFFIX = {
    ".avif": "AVIF",
    ".bmp": "BMP",
    ".heic": "HEIF",
    ".heif": "HEIF",
    ".hif": "HEIF",
    ".jfif": "JPEG",
    ".jpe": "JPEG",
    ".jpeg": "JPEG",
    ".jpg": "JPEG",
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".webp": "WEBP",
}
IMAGE_SUFFIXES = frozenset(FORMAT_OF_SUFFIX)
RAW_SUFFIXES = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mrw", ".nef", ".nrw", ".orf", ".pef",
    ".raf", ".rw2", ".rwl", ".sr2", ".srw", ".x3f",
})  # fmt: skip

# Left by archivers and file servers, with entries named like the images beside them.
_STRAY_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


def find_images(root: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    """The files under `root` with one of the lower-case `suffixes`, sorted. Links are followed, hidden files not."""
    found: list[Path] = []
    try:
        _walk(root, tuple(suffixes), frozenset(), found)
    except OSError as error:
        raise UnmurkError(f"Cannot list the folder {error.filename}: {error.strerror}") from error
    return found


def _walk(folder: Path, suffixes: tuple[str, ...], ancestors: frozenset[Path], found: list[Path]) -> None:
    real = Path(os.path.realpath(folder))
    if real in ancestors:  # a link back up the tree
        return
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _STRAY_FOLDERS:
            continue
        if entry.is_dir():
            _walk(folder / entry.name, suffixes, ancestors | {real}, found)
        elif entry.name.lower().endswith(suffixes):
            found.append(folder / entry.name)
