"""Reading the LMDB that `unmurk prepare` writes. docs/datasets.md specifies it."""

import json
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lmdb
import zstandard

from unmurk.errors import UnmurkError
from unmurk.images import decode_rgb
from unmurk.images.arrays import Pixels
from unmurk.support.databases import Database, is_database

from .pairs import Loaded
from .samples import random_window
from .tiles import Window, decode_tiles

FORMAT = "unmurk-pairs"
VERSION = 1
META_KEY = b"meta"
TILES, FILE = b"T", b"F"  # the first byte of an image's value


def pair_key(index: int) -> bytes:
    return b"pair/%010d" % index


def image_key(digest: str) -> bytes:
    return b"image/" + digest.encode()


def unfinished(path: Path) -> Path:
    """Where the store is built. It takes its own name only when it is complete."""
    return path.with_name(f"{path.name}.partial")


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        if not is_database(path):
            raise UnmurkError(
                f"{path} is not an LMDB. `dataroot` names one that `unmurk prepare` wrote, such as train.lmdb; "
                "folders of images go under `dataroot_lq` and `dataroot_gt`."
            )
        self._database = Database(path)
        with _reading(path):
            meta = self._read_meta()
            self.sides: list[str] = meta["sides"]
            self.bits: int = meta["bits"]
            self.subsets: dict[str, int] = meta["subsets"]
            self.layout: str | None = meta["layout"]
            self.fingerprint: str = meta["fingerprint"]
            self._count: int = meta["pairs"]

    def _read_meta(self) -> dict[str, Any]:
        with self._database.begin() as transaction:
            content = bytes(transaction.get(META_KEY, b""))
        if FORMAT.encode() not in content:
            raise UnmurkError(
                f"{self.path} is not a finished LMDB from `unmurk prepare`. Those that BasicSR's script makes go under "
                "`dataroot_lq` and `dataroot_gt`."
            )
        meta = json.loads(content)
        if meta["version"] > VERSION:
            raise UnmurkError(f"{self.path} has format version {meta['version']}, which needs a newer unmurk")
        return meta

    def __len__(self) -> int:
        return self._count

    def record(self, index: int) -> dict[str, Any]:
        """What is known of a pair without decoding it: `name`, `subset`, `height`, `width` and its sides."""
        key = pair_key(range(self._count)[index])
        with _reading(self.path), self._database.begin() as transaction:
            return json.loads(bytes(transaction.get(key)))

    def name(self, index: int) -> str:
        record = self.record(index)
        with _reading(self.path):
            return record["name"]

    def load(self, index: int, crop: int | None = None, sides: Sequence[str] | None = None) -> Loaded:
        """One pair, whole or cut to the same random square of at most `crop` pixels."""
        record = self.record(index)
        with _reading(self.path):
            height, width = record["height"], record["width"]
            window = random_window(height, width, crop) if crop else (slice(0, height), slice(0, width))
            paths = {side: f"{self.path}/{record[side]['file']}" for side in sides or self.sides}
            images = {side: self._decode(record[side], window, path) for side, path in paths.items()}
            return Loaded(record["name"], record["subset"], paths, images)

    def _decode(self, side: dict[str, Any], window: Window, path: str) -> Pixels:
        rows, columns = (slice(span.start + side["border"], span.stop + side["border"]) for span in window)
        with _reading(path), self._database.begin() as transaction:
            value = transaction.get(image_key(side["image"]))
            if value[:1] == FILE:  # whatever `prepare` once let in must open
                return decode_rgb(bytes(value[1:]), path, strict=False)[rows, columns]
            return decode_tiles(value[1:], (rows, columns))


@contextmanager
def _reading(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (lmdb.Error, zstandard.ZstdError, struct.error, ValueError, TypeError, LookupError, MemoryError) as error:
        raise UnmurkError(f"Cannot read {path}: the LMDB is damaged ({error}). Prepare it again.") from error
