"""An option file as layers: its bases, then itself, then `--force_yml`. Later layers win."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from unmurk.config import plain_yaml
from unmurk.config.types import Options
from unmurk.errors import UnmurkError, suggest
from unmurk.support.arguments import KeyPath

MAX_BYTES = 1 << 20
COMMAND_LINE = "--force_yml"
OPTIONS_FILE = "options.yml"
"""Where a run records its options, in its folder."""

ALTERNATIVES = [
    ({"total_iter"}, {"total_epochs"}),
    ({"warmup_iter"}, {"warmup_epochs"}),
    ({"dataroot"}, {"dataroot_lq", "dataroot_gt"}),
]
"""Two ways to say one thing. A layer that uses one drops what it inherits of the other."""


@dataclass(frozen=True)
class Layer:
    source: str
    values: dict[Any, Any]


def find_option_file(name: str | Path, heir: Path | None = None) -> Path:
    """`name` beside `heir` or in the working directory, or else the packaged recipe, with or without `.yml`."""
    folder = heir.parent if heir else Path()
    path = Path(name).expanduser()
    recipes = Path(str(resources.files("unmurk.options")))
    packaged = recipes.joinpath(*path.parts[path.parts[:1] == ("options",) :])
    candidates = (Path(f"{place}{suffix}") for place in (folder / path, packaged) for suffix in ("", ".yml"))
    if found := [file for file in candidates if os.path.isfile(file)]:  # noqa: PTH113 (Path's raises on long names)
        return found[-1] if heir and found[0].samefile(heir) else found[0]  # a file may extend its namesake recipe
    known = [file.relative_to(recipes).as_posix() for file in recipes.rglob("*.yml")]
    hint = suggest(path.name, known) if known and not path.is_absolute() else ""
    raise UnmurkError(f"The option file {name} is neither in {folder.resolve()} nor a packaged recipe. {hint}".strip())


def file_layers(
    file: Path, done: set[Path], heirs: tuple[Path, ...] = (), values: dict[Any, Any] | None = None
) -> Iterator[Layer]:
    """A base that two others share comes once, before both. `values` is the part of `file` to use, if not all."""
    real = file.resolve()
    if real in heirs:
        raise UnmurkError(f"_base_ goes in a circle: {' -> '.join(map(str, (*heirs, real)))}")
    if real in done:
        return
    done.add(real)
    values = read_mapping(file) if values is None else values
    for base in _pop_paths(values, "_base_", file):
        try:
            found = find_option_file(base, file)
        except UnmurkError as error:
            raise UnmurkError(f"{file}: _base_: {error}") from error
        yield from file_layers(found, done, (*heirs, real))
    if values.get("plugins"):
        plugins = _pop_paths(values, "plugins", file)
        values["plugins"] = [str((file.parent / Path(path).expanduser()).resolve()) for path in plugins]
    yield Layer(str(file), values)


def read_mapping(file: Path) -> dict[Any, Any]:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise UnmurkError(f"{file} is over {MAX_BYTES >> 20} MiB, so it is not an option file")
        values = plain_yaml.parse(file.read_bytes(), str(file), Options.model_fields)
    except OSError as error:
        raise UnmurkError(f"Cannot read {file}: {error.strerror}") from error
    if not isinstance(values, dict):
        raise UnmurkError(f"{file} is not an option file: it should hold lines of 'key: value'")
    return values


def _pop_paths(values: dict[Any, Any], key: str, file: Path) -> list[str]:
    given = values.pop(key, None) or []
    paths = given if isinstance(given, list) else [given]
    if not all(isinstance(path, str) for path in paths):
        raise UnmurkError(f"{file}: {key} should be a path or a list of paths")
    return paths


def override_layer(entry: str) -> Layer:
    path, equals, text = (part.strip() for part in entry.partition("="))
    keys = [key.strip() for key in path.split(":")]
    if not equals or not all(keys) or "." in keys[0]:
        raise UnmurkError(f"{COMMAND_LINE} {entry}: write keys and a value, as in train:total_iter=1000")
    if text.lower() == "none":  # BasicSR's spelling of null
        value = None
    else:
        value = plain_yaml.parse(text, f"{COMMAND_LINE} {entry}")
        if not text.startswith(("[", "{", "'", '"', "!")) and (isinstance(value, str | dict) or " #" in text):
            value = text  # a path may hold ': ' or ' #'
    for key in reversed(keys[1:]):
        value = {key: value}
    return Layer(COMMAND_LINE, {keys[0]: value})


def merge(inherited: dict[Any, Any], layer: dict[Any, Any]) -> dict[Any, Any]:
    """Mappings merge, and the rest is replaced. Null drops an inherited entry, and `_delete_: true` drops them all."""
    merged = {} if layer.get("_delete_") else dict(inherited)
    given = {key for key, value in layer.items() if value is not None}
    for first, second in ALTERNATIVES:
        for key in (second if given & first else set()) | (first if given & second else set()):
            merged.pop(key, None)
    for key, value in layer.items():
        below = merged.get(key)
        if isinstance(value, dict):
            merged[key] = merge(below if isinstance(below, dict) else {}, value)
        elif value is None and key in merged:
            del merged[key]
        elif key != "_delete_":
            merged[key] = value
    return merged


def source_of(path: KeyPath, layers: Sequence[Layer]) -> str:
    """The last layer that holds the key, or else as much of its path as any does."""

    def depth(layer: Layer) -> int:
        values: Any = layer.values
        for reached, key in enumerate(path):
            if not isinstance(values, dict) or key not in values:
                return reached
            values = values[key]
        return len(path)

    files = [layer for layer in layers if layer.source != COMMAND_LINE or depth(layer) == len(path)]
    return max(reversed(files), key=depth).source
