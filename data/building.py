"""Writing the LMDB. Images are keyed by their content, so each is stored once and a second run skips those it finds."""

import hashlib
import json
import shutil
import struct
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

import lmdb
from filelock import FileLock, Timeout

from unmurk.errors import UnmurkError
from unmurk.images import decode_rgb
from unmurk.support.databases import bytes_in_use

from .pairs import File, Pair, PairedFiles, Shape, border_to_cut
from .store import FILE, FORMAT, META_KEY, TILES, VERSION, Store, image_key, pair_key, unfinished
from .tiles import encode_tiles

# Decoded and stored without loss, these would take five to ten times their size.
_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".webp", ".heic", ".heif")
_SHAPE_PREFIX = b"shape/"
_SHAPE = struct.Struct("<III")
_BATCH_BYTES = 64 * 2**20
_BATCH_SECONDS = 1.0


def build_store(
    files: PairedFiles, path: Path, layout: str | None = None, skip_bad: bool = False, tile_jpeg: bool = False
) -> Store:
    """Write `files` to the LMDB `path`, or carry on where an earlier call stopped."""
    if not files.pairs:
        files.report_problems(skip_bad, "--skip-bad")
    build = _Build(files, layout, tile_jpeg)
    if path.is_file() or any(path.glob("*")):
        return build.find_again(path, skip_bad)
    try:
        with _Writer.open(unfinished(path)) as writer:
            build.write(writer, skip_bad)
        unfinished(path).rename(path)
    except (OSError, lmdb.Error) as error:
        # LMDB calls a write that was cut short an input/output error.
        is_full = path.parent.is_dir() and shutil.disk_usage(path.parent).free < 2**20
        cause = "the disk is full" if is_full else error
        raise UnmurkError(f"Cannot write {path}: {cause}. What was written is kept for the next run.") from error
    return Store(path)


class _Build:
    def __init__(self, files: PairedFiles, layout: str | None, tile_jpeg: bool) -> None:
        self.files = files
        self.planned = files.pairs  # `files` will lose the bad ones
        self.layout = layout
        self.tile_jpeg = tile_jpeg
        self.digests: dict[File, str] = {}

    def _read(self, side: str, name: str) -> tuple[bytes, bool, str]:
        """The file's content, whether it is stored as it is, and the digest of both."""
        content = self.files.sources[side].read(name)
        as_file = name.lower().endswith(_LOSSY_SUFFIXES) and not self.tile_jpeg
        digest = hashlib.sha256(FILE if as_file else TILES)
        digest.update(content)
        self.digests[side, name] = digest.hexdigest()[:32]
        return content, as_file, self.digests[side, name]

    def _fingerprint(self) -> str:
        digest = hashlib.sha256()
        for pair in self.planned:
            digest.update(json.dumps([pair, [self.digests.get(file) for file in pair.files.items()]]).encode())
        return digest.hexdigest()

    def find_again(self, path: Path, skip_bad: bool) -> Store:
        """The store at `path`, if it holds just these files. Nothing else is ever replaced."""
        refusal = UnmurkError(f"{path} exists, and was not made from these files. Delete it, or choose another name.")
        try:
            store = Store(path)
        except UnmurkError as error:
            raise refusal from error
        self.files.report_problems(skip_bad, "--skip-bad")
        self.files.examine(lambda side, name: self._read(side, name)[-1], f"Comparing with {path.name}")
        if store.fingerprint != self._fingerprint():
            raise refusal
        return store

    def write(self, writer: "_Writer", skip_bad: bool) -> None:
        stored = {digest: Shape(*_SHAPE.unpack(value)) for digest, value in writer.under(_SHAPE_PREFIX)}

        def store_image(side: str, name: str) -> Shape:
            content, as_file, digest = self._read(side, name)
            if digest not in stored:
                image = decode_rgb(content, self.files.path(side, name))
                value = FILE + content if as_file else TILES + encode_tiles(image)
                shape = Shape.of(image)
                writer.write({image_key(digest): value, _SHAPE_PREFIX + digest.encode(): _SHAPE.pack(*shape)})
                stored[digest] = shape
            return stored[digest]

        self.files.drop_bad_pairs(self.files.examine(store_image, f"Writing {writer.path.stem}"))
        writer.commit()
        self.files.report_problems(skip_bad, "--skip-bad")

        pairs = self.files.pairs
        for digest in stored.keys() - {self.digests[file] for pair in pairs for file in pair.files.items()}:
            writer.write({image_key(digest): None, _SHAPE_PREFIX + digest.encode(): None})
        for index, _ in writer.under(b"pair/"):  # from a run that was killed at the very end
            writer.write({pair_key(int(index)): None})
        for number, pair in enumerate(pairs):
            writer.write({pair_key(number): json.dumps(self._record(pair, stored)).encode()})
        meta = {
            "format": FORMAT,
            "version": VERSION,
            "pairs": len(pairs),
            "sides": list(self.files.sources),
            "bits": self.files.bits,
            "subsets": Counter(pair.subset for pair in pairs if pair.subset),
            "layout": self.layout,
            "fingerprint": self._fingerprint(),
        }
        writer.write({META_KEY: json.dumps(meta).encode()})

    def _record(self, pair: Pair, stored: Mapping[str, Shape]) -> dict[str, Any]:
        digests = {side: self.digests[side, name] for side, name in pair.files.items()}
        shapes = {side: stored[digest] for side, digest in digests.items()}
        height, width, _ = next(iter(shapes.values()))
        record: dict[str, Any] = {"name": pair.name, "subset": pair.subset, "height": height, "width": width}
        for side, name in pair.files.items():
            border = border_to_cut(pair, shapes) if side == "gt" else 0
            record[side] = {"file": name, "image": digests[side], "border": border}
        return record


class _Writer:
    """Gathers changes from any thread, and commits them every second or every 64 MiB."""

    def __init__(self, path: Path, environment: Any) -> None:
        self.path = path
        self._environment = environment
        self._lock = Lock()
        self._batch: dict[bytes, bytes | None] = {}
        self._batch_bytes = 0
        self._committed_at = time.monotonic()

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["_Writer"]:
        path.mkdir(parents=True, exist_ok=True)
        lock = path / "build.lock"
        try:
            with FileLock(lock, timeout=0), lmdb.open(str(path), lock=False, meminit=False) as environment:
                writer = cls(path, environment)
                yield writer
                writer.commit()
                size = bytes_in_use(environment)
        except Timeout as error:
            raise UnmurkError(f"Another process is writing {path}") from error
        lock.unlink(missing_ok=True)
        with (path / "data.mdb").open("rb+") as file:
            file.truncate(size)  # so that readers can tell a copy that was cut short

    def under(self, prefix: bytes) -> list[tuple[str, bytes]]:
        """The entries whose keys start with `prefix`, less that."""
        with self._environment.begin(buffers=True) as transaction:
            cursor = transaction.cursor()
            entries = []
            for key, value in cursor if cursor.set_range(prefix) else ():
                if key[: len(prefix)] != prefix:
                    break
                entries.append((bytes(key[len(prefix) :]).decode(), bytes(value)))
            return entries

    def write(self, changes: Mapping[bytes, bytes | None]) -> None:
        """Make `changes` within one transaction. None deletes."""
        with self._lock:
            self._batch.update(changes)
            self._batch_bytes += sum(len(value) for value in changes.values() if value)
            if self._batch_bytes > _BATCH_BYTES or time.monotonic() - self._committed_at > _BATCH_SECONDS:
                self.commit()

    def commit(self) -> None:
        while self._batch:
            try:
                with self._environment.begin(write=True) as transaction:
                    for key, value in sorted(self._batch.items()):
                        if value is None:
                            transaction.delete(key)
                        else:
                            transaction.put(key, value)
                self._batch.clear()
            except lmdb.MapFullError:
                self._environment.set_mapsize(2 * (self._environment.info()["map_size"] + self._batch_bytes))
        self._batch_bytes, self._committed_at = 0, time.monotonic()
