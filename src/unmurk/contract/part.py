"""What every check works with."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from unmurk.discovery.registry import Registry
from unmurk.errors import UnmurkError


@dataclass(frozen=True)
class Part:
    """A registered name, with the arguments that an option file would give it."""

    registry: Registry
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)

    @property
    def entry(self) -> Any:
        return self.registry.find(self.name)


Check = Callable[[Part], str | None]
"""Its name states the promise. It raises if that is broken, and may return a figure for the author."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise UnmurkError(otherwise)


def as_a_worker_gets_it(thing: Any) -> Any:
    """On Windows and macOS, and wherever workers are spawned, a pickled copy."""
    return pickle.loads(pickle.dumps(thing))
