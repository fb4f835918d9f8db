"""Names for architectures, losses, datasets and the rest.

Once BasicSR is imported, each table here is also the table behind its registry of the same kind. So either decorator
registers for both, and restoring a photo need not wait for BasicSR to import.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from inspect import isclass, isfunction
from pathlib import Path
from typing import Any, NamedTuple

from unmurk import discovery
from unmurk.discovery.basicsr_names import BASICSR_NAMES
from unmurk.errors import UnmurkError, suggest


class Source(NamedTuple):
    """Where a name was registered."""

    module: str
    file: str

    @classmethod
    def of(cls, entry: Any) -> "Source":
        """The module that defines `entry`. A library's class, or an instance, counts for the plugin being imported."""
        module = entry.__module__
        if not ((isclass(entry) or isfunction(entry)) and module.startswith(("unmurk.", "basicsr."))):
            module = discovery.importing.get() or module
        file = getattr(sys.modules.get(module), "__file__", None)
        return cls(module, str(Path(file).resolve()) if file else module)

    @property
    def is_basicsr(self) -> bool:
        return self.module.startswith("basicsr.")

    @property
    def is_plugin(self) -> bool:
        if self.module.startswith(("unmurk.plugins.", "unmurk.discovery.external.")):
            return True
        return not self.module.startswith(("unmurk.", "basicsr."))


class Registry(Mapping[str, Any]):
    """One kind of part, by name. Reading it first imports the built-in modules and the plugins that fill it."""

    def __init__(self, kind: str, built_in: Sequence[str], basicsr_name: str | None = None) -> None:
        self.kind = kind
        self.built_in = built_in
        self.basicsr_name = basicsr_name
        self._entries: dict[str, Any] = {}
        self._sources: dict[str, Source] = {}
        self._giving_way: set[str] = set()
        self._default = ""
        theirs = BASICSR_NAMES.get(basicsr_name or "", "").split()
        self._basicsr_sources = dict.fromkeys(theirs, Source("basicsr.", "BasicSR"))

    @property
    def default(self) -> str:
        """The name that an option file means when it gives none."""
        discovery.load_built_in(self.built_in)
        return self._default

    def register[Entry](self, *names: str, gives_way: bool = False, default: bool = False) -> Callable[[Entry], Entry]:
        """Decorator that registers a class or function under `names`, or else under its own name.

        `gives_way` is for a built-in whose name people's plugins may have already: such a plugin takes its place.
        """
        if not all(isinstance(name, str) for name in names):
            raise UnmurkError("The decorator needs its parentheses: write register() or register('Name')")

        def decorate(entry: Any) -> Any:
            for name in names or [entry.__name__]:
                self.add(name, entry)
                if gives_way:
                    self._giving_way.add(name)
                if default:
                    self._default = name
            return entry

        return decorate

    def add(self, name: str, entry: Any, suffix: str | None = None) -> None:
        """Register `entry`. The signature is that of BasicSR's `_do_register`, which this replaces."""
        name = f"{name}_{suffix}" if suffix else name
        source = Source.of(entry)
        if source.is_plugin:
            discovery.load_built_in(self.built_in)
        holder = self._sources.get(name) or (self._basicsr_sources.get(name) if source.is_plugin else None)
        if holder is None and source.is_plugin:
            discovery.journal.append((source.module, partial(self._remove, name)))
        elif holder and source.is_plugin and not holder.is_plugin and name in self._giving_way:
            discovery.journal.append((source.module, partial(self._put, name, self._entries[name], holder)))
            holder = None
        if holder and not self._is_repeat(name, entry, source):
            raise discovery.NameClashError(
                f"The {self.kind} '{name}' is defined twice: in {holder.file} and in {source.file}. Rename the latter."
            )
        self._put(name, entry, holder or source)

    def find(self, name: str) -> Any:
        """The entry called `name`, BasicSR's own included, or an error with the nearest name."""
        for candidate in (name, f"{name}_basicsr"):  # BasicSR's suffix on names that it leaves free for others
            if candidate not in self and candidate in self._basicsr_sources:
                import_module("basicsr")
            if candidate in self:
                return self[candidate]
        message = f"Unknown {self.kind} '{name}'. {suggest(str(name), self.sources())}"
        message += " A plugin's name is known once it is installed or given with --plugin."
        raise UnmurkError("\n".join([message, *discovery.broken.values()]))

    def sources(self) -> dict[str, Source]:
        """Every name that `find` takes, with where it comes from. This does not import BasicSR."""
        self._discovered()
        return self._basicsr_sources | self._sources

    def share_with(self, theirs: Any) -> None:
        """Take in the entries of one of BasicSR's registries, and become the table behind it."""
        for name, entry in theirs:
            self._put(name, entry, Source.of(entry))
        theirs._obj_map = self
        theirs._do_register = self.add

    def _is_repeat(self, name: str, entry: Any, source: Source) -> bool:
        """Whether the name's own definition runs again, as a notebook's cell or a file imported by two routes does."""
        held = self._entries.get(name)
        same_name = getattr(held, "__qualname__", None) == getattr(entry, "__qualname__", None)
        return held is entry or (held is not None and self._sources[name].file == source.file and same_name)

    def _put(self, name: str, entry: Any, source: Source) -> None:
        self._entries[name], self._sources[name] = entry, source

    def _remove(self, name: str) -> None:
        del self._entries[name], self._sources[name]

    def _discovered(self) -> dict[str, Any]:
        discovery.load_built_in(self.built_in)
        discovery.load_installed(with_nets=bool(self.basicsr_name))
        return self._entries

    def __getitem__(self, name: str) -> Any:
        return self._discovered()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._discovered())

    def __len__(self) -> int:
        return len(self._discovered())


ARCHITECTURES = Registry("architecture", ["unmurk.archs.*"], "ARCH_REGISTRY")
LOSSES = Registry("loss", ["unmurk.losses.*"], "LOSS_REGISTRY")
DATASETS = Registry(
    "dataset",
    ["unmurk.data.datasets", "unmurk.data.synthetic_dataset", "unmurk.data.mixed_dataset"],
    "DATASET_REGISTRY",
)
METRICS = Registry("metric", ["unmurk.metrics.builtin"], "METRIC_REGISTRY")
MODELS = Registry("model", ["unmurk.training.model"], "MODEL_REGISTRY")
DEGRADATIONS = Registry("degradation", ["unmurk.data.degradations.*"])
LAYOUTS = Registry("layout", ["unmurk.data.layouts.*"])
OPTIMIZERS = Registry("optimiser", ["unmurk.optimization.muon"])
SCHEDULERS = Registry("scheduler", ["unmurk.optimization.schedule"])
REGISTRIES = (ARCHITECTURES, LOSSES, DATASETS, METRICS, MODELS, OPTIMIZERS, SCHEDULERS, DEGRADATIONS, LAYOUTS)
