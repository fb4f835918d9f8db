"""The record, in an output folder, of which files `unmurk restore` made there and from what.

It tells finished work from stale work, and our files from everyone else's. One JSON object a line, only ever appended
to, so a crash or a second run beside this one cannot spoil earlier lines.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from unmurk.errors import UnmurkError
from unmurk.support.files import atomic_path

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
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / FILE_NAME
        self._origins: dict[tuple[str, str], list[Origin]] = {}
        self._modes: dict[tuple[str, str], str | None] = {}
        try:
            lines = self._file.read_bytes().splitlines() if self._file.exists() else []
        except OSError as error:
            raise UnmurkError(f"Cannot read {self._file}: {error.strerror}") from error
        for line in lines:
            with suppress(ValueError, TypeError, KeyError):  # a line that a crash cut short
                entry = json.loads(line)
                if entry["format_version"] > FORMAT_VERSION:
                    raise UnmurkError(f"{self._file} was written by a newer unmurk. Upgrade, or use another folder")
                self._origins.setdefault((entry["output"], entry["content"]), []).append(Origin(**entry["origin"]))
                self._modes[entry["output"], entry["content"]] = entry.get("mode")

    def mode_of(self, output: Path) -> str | None:
        """How the net ran, if this file is on record as it is now."""
        return self._modes.get(self._key(output, output)) if self._modes else None

    def is_finished(self, output: Path, origin: Origin) -> bool:
        """Whether `output` is already made from `origin`. If it is a file that may not be replaced, an error."""
        if not os.path.lexists(output):
            return False
        known = self._origins.get(self._key(output, output), []) if output.is_file() else []
        if not known:
            raise UnmurkError(f"{output} exists, and unmurk did not make it or it was edited since. Move it away")
        if any((other.input_content, other.recipe) == (origin.input_content, origin.recipe) for other in known):
            return True
        if any(other.input_path == origin.input_path or other.input_content == origin.input_content for other in known):
            return False
        raise UnmurkError(f"{output} is the result of another input. Move it away, or use another output folder")

    @contextmanager
    def writing(self, output: Path, origin: Origin, mode: str | None = None) -> Iterator[Path]:
        """Yield a path to write to, which then becomes `output`. It is on record before it appears."""
        with atomic_path(output) as partial:
            yield partial
            self.is_finished(output, origin)  # something else may have taken the name meanwhile
            name, content = key = self._key(output, partial)
            entry = {"format_version": FORMAT_VERSION, "output": name, "content": content, "origin": asdict(origin)}
            with self._file.open("a") as file:
                file.write(f"\n{json.dumps(entry | {'mode': mode})}")  # the break ends any line that was cut short
            self._origins.setdefault(key, []).append(origin)

    def _key(self, output: Path, content_at: Path) -> tuple[str, str]:
        return output.relative_to(self.folder).as_posix(), digest_of(content_at)
