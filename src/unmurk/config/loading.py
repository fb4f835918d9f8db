"""From an option file and `--force_yml` to checked options."""

from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from unmurk.config.dialects import DIALECTS, translate
from unmurk.config.layers import Layer, file_layers, find_option_file, merge, override_layer, source_of
from unmurk.config.types import Options
from unmurk.discovery import load_plugins
from unmurk.discovery.registry import MODELS
from unmurk.errors import UnmurkError
from unmurk.support.arguments import Fault, type_faults


def load_options(file: str | Path, overrides: Sequence[str] = ()) -> Options:
    """Read `file`, or the packaged recipe of that name, and import its plugins. One error lists every fault."""
    path = find_option_file(file)
    return options_from(file_layers(path, done=set()), overrides, path.stem)


def options_from(files: Iterable[Layer], overrides: Sequence[str], default_name: str) -> Options:
    layers = [*files, *map(override_layer, overrides)]
    merged: dict[str, Any] = reduce(merge, (layer.values for layer in layers), {})
    if merged.get("name") is None:
        merged["name"] = default_name
    if merged.get("model_type") in DIALECTS:
        load_plugins(Options(name="", plugins=merged.get("plugins") or []).plugins)
        if merged["model_type"] not in MODELS:
            translate(merged)
    try:
        options = Options.model_validate(merged)
    except ValidationError as error:
        raise _report(type_faults((), error), layers) from None

    from unmurk.config.checks import find_faults  # imports torch, which a plain slip should not wait for

    load_plugins(options.plugins)
    if faults := list(find_faults(options)):
        raise _report(faults, layers)
    return options


def _report(faults: Iterable[Fault], layers: Sequence[Layer]) -> UnmurkError:
    return UnmurkError(
        "\n".join(f"{source_of(path, layers)}: {'.'.join(map(str, path))}: {message}" for path, message in faults)
    )
