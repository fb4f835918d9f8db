"""Where image files come from: a folder tree, or an LMDB that BasicSR's script made."""

import os
from pathlib import Path
from typing import Protocol

from unmurk.errors import UnmurkError
from unmurk.images import find_images
from unmurk.support.databases import Database, is_database

from .pairing import stem


class ImageSource(Protocol):
    root: Path
    names: list[str]
    """Sorted paths below the root, with forward slashes and extensions."""

    def read(self, name: str) -> bytes: ...


def open_images(root: Path) -> ImageSource:
    source = BasicSRImages(root) if is_database(root) else ImageFolder(root)
    if not source.names:
        raise UnmurkError(f"There are no images in {root}")
    return source


class ImageFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._absolute = root.absolute()
        start = len(str(self._absolute / "x")) - 1  # `relative_to` takes seconds on a large benchmark
        self.names = [str(path)[start:].replace(os.sep, "/") for path in find_images(self._absolute)]

    def read(self, name: str) -> bytes:
        try:
            return (self._absolute / name).read_bytes()
        except OSError as error:
            raise UnmurkError(f"Cannot read {self.root / name}: {error.strerror}") from error


class BasicSRImages:
    """Each value is an image file, under its name less the extension. `meta_info.txt` lists them."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._database = Database(root)
        try:
            lines = (root / "meta_info.txt").read_text("utf-8-sig", errors="replace").splitlines()
        except OSError as error:
            raise UnmurkError(
                f"{root} has no meta_info.txt, so BasicSR did not make it. An LMDB from `unmurk prepare` holds both "
                "sides, and is named by `dataroot` alone."
            ) from error
        # A line reads `name.png (height,width,channels) level`, and the name may hold dots and spaces.
        self.names = sorted({line.rsplit(" (", 1)[0] for line in lines if line.strip()})
        with self._database.begin() as transaction:
            keys = {bytes(key) for key in transaction.cursor().iternext(values=False)}
        if keys != {stem(name).encode() for name in self.names}:
            raise UnmurkError(
                f"{root} is incomplete: its {len(keys)} images are not the {len(self.names)} that its meta_info.txt "
                "lists. Build it again."
            )

    def read(self, name: str) -> bytes:
        with self._database.begin() as transaction:
            return bytes(transaction.get(stem(name).encode()))
