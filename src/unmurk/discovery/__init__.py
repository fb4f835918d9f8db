"""Imports the modules whose decorators fill the registries: the built-in ones, then plugins.

Plugins come from the packaged `plugins/` folder, from entry points, and from paths that the user names.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import Context, ContextVar
from functools import cache
from importlib import import_module, invalidate_caches
from pathlib import Path
from pkgutil import iter_modules
from textwrap import shorten
from traceback import walk_tb

from unmurk.discovery import external
from unmurk.errors import UnmurkError

ENTRY_POINT_GROUP = "unmurk.plugins"
_CALLERS = re.compile(r"(importlib|contextlib|torch|unmurk(?!\.(plugins|discovery\.external|archs)\.))\b")

broken: dict[str, str] = {}
"""The report on each plugin that failed to load, by module name."""

journal: list[tuple[str, Callable[[], None]]] = []
"""Each registration by a plugin, in order: its module, and the way to undo it."""

loaded_paths: list[Path] = []

importing: ContextVar[str] = ContextVar("importing", default="")
"""The plugin whose import is under way."""

_NETS_ONLY = ("unmurk.plugins.nafnet", "unmurk.plugins.spandrel_bridge")


class NameClashError(UnmurkError):
    """Two sources register one name."""


def load_plugins(paths: Iterable[str | Path], strict: bool = False) -> None:
    """Import Python files, or every file in a folder. Loading a path again changes nothing.

    A broken file that was named, or a clash, raises once the rest has loaded. A broken file in a folder only gets a
    warning, unless `strict`.
    """
    faults = []
    for path in (Path(path).expanduser().resolve() for path in paths):
        load_installed()  # first, so that it is the newcomer that loses a clash
        if not path.exists():
            faults.append(f"The plugin {path} does not exist")
        elif path.is_file() and path.suffix != ".py":
            faults.append(f"The plugin {path} is neither a .py file nor a folder")
        else:
            faults += _load_path(path, strict)
    if faults:
        raise UnmurkError("\n".join(faults))


def catch_up(paths: Iterable[Path]) -> None:
    """In a worker, given its parent's `loaded_paths`."""
    load_plugins([path for path in paths if path not in loaded_paths])


def _load_path(path: Path, strict: bool) -> Iterator[str]:
    loaded_paths.append(path)
    invalidate_caches()  # the file may be newer than Python's listing of its folder
    if path.is_dir() and not (path / "__init__.py").exists():
        modules = dict(_modules_in(external.package_of(path), path))
    else:
        stem = path.name if path.is_dir() else path.stem
        if "." in stem or (path.is_file() and (path.parent / stem / "__init__.py").exists()):
            yield f"Rename the plugin {path}: its name has a dot, or is also that of a package beside it"
            return
        name = f"{external.package_of(path.parent)}.{stem}"
        modules = {name: path, **dict(_modules_in(name, path))}
    if not modules:
        yield f"The plugin folder {path} holds no Python files"
    for module, source in modules.items():
        error = _import_plugin(module, source)
        if source == path and error:
            yield broken[module]
            return
        if error and (strict or isinstance(error, NameClashError)):
            yield broken[module]
        elif error:
            _warn(broken[module])


@cache
def load_installed(with_nets: bool = True) -> None:
    """Import the packaged folder and the entry points. Our two nets there need torch, which is slow to import."""
    modules: dict[str, Path | str] = {
        module: path
        for folder in import_module("unmurk.plugins").__path__
        for module, path in _modules_in("unmurk.plugins", Path(folder))
        if with_nets or module not in _NETS_ONLY
    }
    for module, source in (modules | dict(_entry_points())).items():
        if module not in broken and _import_plugin(module, source):
            _warn(broken[module])


def load_built_in(patterns: Sequence[str]) -> None:
    """Import each named module, once. `package.*` stands for every module in the package."""
    for pattern in patterns:
        Context().run(_import_matching, pattern)  # so that a plugin being imported does not get the credit


@cache
def _import_matching(pattern: str) -> None:
    module = import_module(pattern.removesuffix(".*"))
    if pattern.endswith(".*"):
        for inner in iter_modules(module.__path__, f"{module.__name__}."):
            import_module(inner.name)


def _modules_in(package: str, folder: Path) -> Iterator[tuple[str, Path]]:
    """The files and packages in a folder, less those that a leading underscore marks as helpers."""
    for module in iter_modules([str(folder)]):
        if not module.name.startswith("_"):
            yield f"{package}.{module.name}", folder / (module.name if module.ispkg else f"{module.name}.py")


def _entry_points() -> Iterator[tuple[str, str]]:
    from importlib.metadata import distributions  # slow to import

    # `python -m` and notebooks put the working directory on the path, but what lies there is not installed.
    search = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd()]
    for distribution in distributions(path=search):
        for entry_point in distribution.entry_points.select(group=ENTRY_POINT_GROUP):
            module = entry_point.value.partition(":")[0].strip()
            yield module, f"{module} of the package {distribution.name}"


def _import_plugin(module: str, source: Path | str) -> BaseException | None:
    """Import one plugin. If that fails, undo what it registered, note why in `broken`, and return the error."""
    imported, registrations = set(sys.modules), len(journal)
    token = importing.set(module)
    try:
        import_module(module)
    except (Exception, SystemExit) as error:
        for undone in roll_back(registrations) - imported:
            sys.modules.pop(undone, None)  # so that it registers again if something else imports it
        broken[module] = f"The plugin {source} failed to load: {describe(error)}"
        return error
    finally:
        importing.reset(token)
    broken.pop(module, None)
    return None


def roll_back(length: int) -> set[str]:
    """Undo registrations until the journal has this length, and return the modules that made them."""
    modules = set()
    while len(journal) > length:
        module, undo = journal.pop()
        undo()
        modules.add(module)
    return modules


def describe(error: BaseException) -> str:
    """An error that a plugin's code raised, with the last of the plugin's lines that ran, in place of a traceback."""
    if isinstance(error, UnmurkError):
        return str(error)
    if isinstance(error, SyntaxError):
        return f"SyntaxError: {error.msg} ({error.filename}, line {error.lineno})"
    message = shorten(f"{type(error).__name__}: {error}", 300)
    lines = [
        (Path(frame.f_code.co_filename), number)
        for frame, number in walk_tb(error.__traceback__)
        if not (_CALLERS.match(frame.f_globals.get("__name__", "")) or frame.f_code.co_filename.startswith("<"))
    ]
    if not lines:
        return message
    folder = lines[0][0].parent
    file, number = [line for line in lines if line[0].parent == folder][-1]
    message += f" ({file}, line {number})"
    if isinstance(error, ModuleNotFoundError) and (folder / f"{error.name}.py").exists():
        message += f". Import a file beside a plugin relatively: from . import {error.name}"
    return message


def _warn(fault: str) -> None:
    print(f"unmurk: warning: {fault}", file=sys.stderr)
