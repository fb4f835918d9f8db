"""The record, in an output folder, of which files `unmurk restore` made there and from what.

It tells finished work from stale work, and our files from everyone else's. One JSON object a line, only ever appended
to, so a crash or a second run beside this one cannot spoil earlier lines.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from unmurk.errors import UnmurkError
from unmurk.support.files import PARTIAL_PREFIX, atomic_path

FORMAT_VERSION = 1
FILE_NAME = ".unmurk-restored.jsonl"


def digest_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UnmurkError(f"Cannot read {path}: {error.strerror}") from error


@dataclass(frozen=True)
class Origin:
    """What an output is made from, as SHA-256 digests, so that a shared folder tells nobody where its inputs lay."""

    input_path: str
    input_content: str
    recipe: str

    @classmethod
    def of(cls, source: Path, recipe: str) -> "Origin":
        content = digest_of(source)
        return cls(_digest(os.fsencode(source.resolve())), content, _digest(recipe.encode()))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Ledger:
    """With `overwrite`, a result may be replaced by that of another input. Other files never are."""

    def __init__(self, folder: Path, overwrite: bool = False) -> None:
        self.folder, self.overwrite = folder, overwrite
        self._file = folder / FILE_NAME
        self._entries: dict[tuple[str, str], list[dict[str, Any]]] = {}
        self._bytes_read, self._reading = 0, Lock()
        self._catch_up()

    def _catch_up(self) -> None:
        """Read what has been added, by this run or by another."""
        with self._reading:
            try:
                with self._file.open("rb") as file:
                    file.seek(self._bytes_read)
                    content = file.read()
            except (FileNotFoundError, NotADirectoryError):
                return
            except OSError as error:
                raise UnmurkError(f"Cannot read {self._file}: {error.strerror}") from error
            start = self._bytes_read
            for line in re.finditer(rb".+", content):
                with suppress(ValueError, TypeError, KeyError):  # a line that is cut short, or being written
                    entry = json.loads(line[0])
                    if entry["format_version"] > FORMAT_VERSION:
                        raise UnmurkError(f"{self._file} was written by a newer unmurk. Upgrade, or use another folder")
                    entry["origin"] = Origin(**entry["origin"])
                    self._entries.setdefault((entry["output"], entry["content"]), []).append(entry)
                    self._bytes_read = start + line.end()

    def fact_of(self, output: Path, name: str) -> Any:
        """The `mode` in which the net ran, or the input's `damage`, if this file is on record as it is now."""
        return self._entries.get(self._key(output, output), [{}])[-1].get(name) if self._entries else None

    def is_finished(self, output: Path, origin: Origin) -> bool:
        """Whether `output` is already made from `origin`. If it is a file that may not be replaced, an error."""
        if not os.path.lexists(output):
            return False
        key = self._key(output, output) if output.is_file() else ("", "")
        self._catch_up()  # second, because a file is on record before it appears
        known: list[Origin] = [entry["origin"] for entry in self._entries.get(key, [])]
        if not known:
            raise UnmurkError(f"{output} exists, and unmurk did not make it or it was edited since. Move it away")
        same_input = [other for other in known if other.input_content == origin.input_content]
        if not same_input and not self.overwrite:
            raise UnmurkError(f"{output} is the result of another input. Use another output folder, or --overwrite")
        return any(other.recipe == origin.recipe for other in same_input)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Surround all writing. The lock tells later runs whether this one's partial files are abandoned."""
        self._run = f"{PARTIAL_PREFIX}{uuid4().hex}"
        alive = self.folder / f"{self._run}.lock"
        with ExitStack() as stack:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                with self._turn():
                    self._remove_abandoned()
                    stack.callback(alive.unlink, missing_ok=True)
                    stack.enter_context(FileLock(alive))
            except OSError as error:
                raise UnmurkError(f"Cannot write {self.folder}: {error.strerror}") from error
            yield

    def _turn(self) -> FileLock:
        return FileLock(self._file.with_suffix(".lock"))

    def _remove_abandoned(self) -> None:
        for lock in self.folder.glob(f"{PARTIAL_PREFIX}*.lock"):
            with suppress(Timeout, OSError):
                with FileLock(lock, timeout=0):
                    for partial in self.folder.rglob(f"{lock.stem}-*"):
                        partial.unlink()
                lock.unlink()

    @contextmanager
    def writing(self, output: Path, origin: Origin, facts: Mapping[str, Any]) -> Iterator[Path]:
        """Yield a path to write to, which then becomes `output`. `facts` go on record with it, as they are by then."""
        with ExitStack() as until_renamed, atomic_path(output, f"{self._run}-") as partial:
            yield partial
            name, content = self._key(output, partial)
            until_renamed.enter_context(self._turn())
            self.is_finished(output, origin)  # something else may have taken the name meanwhile
            entry = {"format_version": FORMAT_VERSION, "output": name, "content": content, "origin": asdict(origin)}
            with self._file.open("a") as file:
                file.write(f"\n{json.dumps({**entry, **facts})}")  # the break ends any line that was cut short

    def _key(self, output: Path, content_at: Path) -> tuple[str, str]:
        return output.relative_to(self.folder).as_posix(), digest_of(content_at)
