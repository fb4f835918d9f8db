"""Reading LMDBs from any number of datasets and workers, on disks that may be read-only."""

from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import lmdb

from unmurk.errors import UnmurkError

# LMDB refuses to open a file twice in one process. Forked workers inherit these, which is safe without locks.
_environments: WeakValueDictionary[tuple[Path, int], Any] = WeakValueDictionary()


def is_database(path: Path) -> bool:
    return (path / "data.mdb").is_file()


def bytes_in_use(environment: Any) -> int:
    return (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]


def open_shared(path: Path, **arguments: Any) -> Any:
    """The process's one environment for this LMDB, whether our datasets ask or BasicSR's."""
    try:
        status = (path / "data.mdb").stat()
        identity = (path.resolve(), status.st_ino)
        environment = _environments.get(identity) or lmdb.open(
            str(path), **{"readonly": True, "lock": False} | arguments
        )
    except (OSError, lmdb.Error) as error:
        raise UnmurkError(f"Cannot open the LMDB {path}: {error}") from error
    if status.st_size < bytes_in_use(environment):  # reading past the end would kill the process
        raise UnmurkError(f"{path / 'data.mdb'} is cut short. Copy it or prepare it again.")
    _environments[identity] = environment
    return environment


class Database:
    """An LMDB that no one writes to any more. It can be pickled, for spawned workers."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._folder = path.resolve()

    def begin(self) -> Any:
        """A transaction whose values are views of the file, valid until it ends."""
        return self._environment.begin(buffers=True)

    @cached_property
    def _environment(self) -> Any:
        return open_shared(self._folder)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_environment"}
