"""Where results wait to be downloaded: a folder that only this user can read, and that does not outlast the server."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

PREFIX = "unmurk-serve-"
LOCK = "in-use"


@contextmanager
def private_folder() -> Iterator[Path]:
    """It also deletes what a server that was killed has left. The lock tells that from a running one's."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        if not folder.is_symlink() and (folder / LOCK).exists():
            with suppress(Timeout, OSError):
                with FileLock(folder / LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)
    with tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as name, FileLock(Path(name, LOCK)):
        yield Path(name)
