"""Whether a resumed run is still the run that was saved."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from typing import Any

from unmurk.config.checks import STOCK_KEYS
from unmurk.config.types import Options
from unmurk.errors import UnmurkError
from unmurk.training.logs import logger

_NO_EFFECT = (
    *("name", "num_gpu", "plugins", "find_unused_parameters", "path.*", "val.*", "logger.*", "dist_params.*"),
    *("train.compile", "train.activation_checkpointing", "train.accumulate", "train.*_epochs"),
    *(f"datasets.train.{key}" for key in ("name", "benchmark", "batch_size_per_gpu", "num_worker_per_gpu")),
    *(f"datasets.train.{key}" for key in STOCK_KEYS["datasets",]),
    *("datasets.val*", "datasets.test*"),
)
"""On the maths, or none beyond what the batch size and the lengths in iterations already record."""

_ONLY_REPORTED = ("train.total_iter", "datasets.train.*dataroot*", "*.weights")
"""Runs get lengthened, and files get moved."""


def fingerprint(options: Options, images: int, batch_size: int) -> dict[str, Any]:
    """The options that decide the result, by dotted path."""
    flat = {key: value for key, value in _flatten(options.plain()) if not _matches(key, _NO_EFFECT)}
    return flat | {"training images": images, "samples a step (batch_size_per_gpu × ranks × accumulate)": batch_size}


def check_changes(saved: Mapping[str, Any], now: Mapping[str, Any], accept: bool) -> None:
    defaults = dict(_flatten(Options(name="defaults").plain()))
    saved = {key: defaults[key] for key in now if key in defaults} | dict(saved)  # keys newer than the state
    changes = {
        key: f"{key}: {saved.get(key, 'unset')} -> {now.get(key, 'unset')}"
        for key in {**saved, **now}
        if saved.get(key) != now.get(key)
    }
    if not accept and not all(_matches(key, _ONLY_REPORTED) for key in changes):
        raise UnmurkError(
            "These options differ from the saved run's, and would change its result:\n  "
            + "\n  ".join(changes.values())
            + "\nPut them back, use another name, or add --accept_changes."
        )
    for change in changes.values():
        logger.warning(f"Resuming with a change in {change}")


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _matches(key: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(key, pattern) for pattern in patterns)
