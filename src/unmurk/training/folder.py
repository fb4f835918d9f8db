"""A run's folder: who may use it, what happens to an earlier one, and the record of how the run was started."""

import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from unmurk.config import plain_yaml
from unmurk.config.layers import OPTIONS_FILE
from unmurk.errors import UnmurkError
from unmurk.support.environment import describe_environment
from unmurk.support.files import write_atomically
from unmurk.training import distributed
from unmurk.training.logs import logger


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out of `folder`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder.with_name(f".{folder.name}.lock"), timeout=0):
            yield
    except Timeout:
        raise UnmurkError(f"Another process is using {folder}. Stop it, or give this run another name.") from None


def set_aside(folder: Path) -> None:
    """Rename an earlier folder of this name, as BasicSR does, but never onto another."""
    if folder.exists():
        stem = f"{folder.name}_archived_{time.strftime('%Y%m%d_%H%M%S')}"
        names = (folder.with_name(f"{stem}_{number}" if number else stem) for number in count())
        archive = folder.rename(next(name for name in names if not name.exists()))
        logger.warning(f"{folder} already existed. It is kept as {archive.name}")


def record_start(folder: Path, options: dict[str, Any]) -> None:
    """Write the options, with bases and overrides resolved, and the environment."""
    write_atomically(folder / OPTIONS_FILE, plain_yaml.dump(options).encode())
    facts = {
        "Command": shlex.join(sys.argv),
        "Directory": Path.cwd(),
        "Processes": distributed.world_size(),
        "Threads": torch.get_num_threads(),
        **describe_environment(),
    }
    text = "".join(f"{key}: {value}\n" for key, value in facts.items())
    write_atomically(folder / "environment.txt", text.encode(errors="backslashreplace"))
