"""Finds the parts that a file or a name stands for, and checks them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from unmurk.contract import architectures, others
from unmurk.contract.part import Part
from unmurk.discovery import broken, describe, load_plugins
from unmurk.discovery.registry import REGISTRIES
from unmurk.errors import UnmurkError, suggest

CHECKS = {"architecture": architectures.CHECKS, **others.CHECKS}


class Outcome(NamedTuple):
    promise: str
    kept: bool
    detail: str


def find_parts(target: str, arguments: dict[str, Any]) -> list[Part]:
    """Everything that a plugin file or folder registers, or else what is registered under the name `target`."""
    path = Path(target).expanduser().resolve()
    sources = {}
    is_path = path.suffix == ".py" or Path(target).name != target
    registries = [registry for registry in REGISTRIES if registry.kind in CHECKS]
    if not is_path:
        sources = {name: source for registry in registries for name, source in registry.sources().items()}
        if target in sources:
            return [Part(registry, target, arguments) for registry in registries if target in registry.sources()]
        if not path.is_dir():
            raise UnmurkError(
                "\n".join([f"Nothing is called '{target}'. {suggest(target, sources)}", *broken.values()])
            )
    load_plugins([path], strict=True)
    parts = {
        id(registry.find(name)): Part(registry, name, arguments)  # one for all the names of a class
        for registry in registries
        for name, source in registry.sources().items()
        if Path(source.file).is_relative_to(path)
    }
    if not parts:
        raise UnmurkError(f"{path} registers no {', '.join(CHECKS)}. Does its class have a decorator?")
    return list(parts.values())


def check(part: Part) -> Iterator[Outcome]:
    """Run the checks of the part's kind. The first builds it, and if that fails the rest are left out."""
    checks = CHECKS[part.registry.kind]
    for step in checks:
        promise = step.__name__.replace("_", " ")
        torch.manual_seed(0)
        try:
            yield Outcome(promise, True, step(part) or "")
        except Exception as error:
            yield Outcome(promise, False, " ".join([describe(error), *getattr(error, "__notes__", [])]))
            if step is checks[0]:
                return
