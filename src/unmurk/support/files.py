"""Writing files so that a crash never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from unmurk.errors import UnmurkError

PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic_path(path: Path, prefix: str = PARTIAL_PREFIX) -> Iterator[Path]:
    """Yield a hidden name beside `path`, with its suffix. What is written there becomes `path` on success."""
    partial = path.with_name(f"{prefix}{uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        raise UnmurkError(f"Cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)
