"""Choosing and applying one of several degradations, alike for `unmurk synth` and `SyntheticDataset`."""

import hashlib
import inspect
import os
import unicodedata
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator, ValidationError

from unmurk.discovery.registry import DEGRADATIONS
from unmurk.errors import UnmurkError
from unmurk.images.arrays import Pixels, white_of
from unmurk.support.arguments import type_faults, unknown_keys

from .base import Image

UNTOUCHED = "untouched"

MAX_PIXELS = 64_000_000
BYTES_PER_PIXEL = 100
"""The peak memory of the hungriest built-in degradation."""


class Choice(NamedTuple):
    name: str
    weight: float
    degrade: Callable[[Image, Generator], Image]


class Mix:
    """Each of `entries` is a name, or `{name: {arguments}}`. The argument `weight` sets how often it is drawn.

    The name `untouched` draws no change.
    """

    def __init__(self, entries: Sequence[Any], untouched: float = 0) -> None:
        if not 0 <= untouched <= 1:
            raise UnmurkError(f"The untouched share is {untouched}, but must lie between 0 and 1")
        self.untouched = untouched
        self.choices = [_build(entry) for entry in entries]
        weights = np.array([choice.weight for choice in self.choices], float)
        if not weights.any():
            raise UnmurkError("Name at least one degradation, with a weight above 0")
        self.shares = weights / weights.sum()

    def __call__(self, clean: Pixels, rng: Generator) -> tuple[str, Pixels]:
        """The name of what was drawn, and the result, rounded to the depth of `clean` as a saved photo would be."""
        height, width, _ = clean.shape
        if height * width > MAX_PIXELS:
            raise UnmurkError(f"{width}×{height} is over the {MAX_PIXELS // 10**6} megapixels that can be degraded")
        if rng.random() < self.untouched:
            return UNTOUCHED, clean
        name, _, degrade = self.choices[rng.choice(len(self.choices), p=self.shares)]
        white = white_of(clean.dtype)
        degraded = degrade(np.divide(clean, white, dtype=np.float32, order="C"), rng)
        if np.shape(degraded) != clean.shape or degraded.dtype.kind != "f" or not np.isfinite(degraded).all():
            raise UnmurkError(f"The degradation '{name}' must return finite floats of the shape {clean.shape}")
        return name, (degraded.clip(0, 1) * np.float32(white)).round().astype(clean.dtype)


def _checked_entries(value: Any) -> list[Any]:
    entries = list(value) if isinstance(value, list | tuple) else [value]
    if entries:
        Mix(entries)
    return entries


Entries = Annotated[list[Any], BeforeValidator(_checked_entries)]
"""The entries of a `Mix` in an option file. One alone needs no list."""


def generator_for(seed: int, name: str) -> Generator:
    """Randomness that depends on nothing but the seed and the image's name, whichever system spelt its accents."""
    text = unicodedata.normalize("NFC", f"{seed}/{name}")
    return np.random.default_rng(int.from_bytes(hashlib.sha256(os.fsencode(text)).digest()))


def copy_name(name: str, copy: int, copies: int) -> str:
    """The name of one of a photo's degraded copies. A bare number could make it another photo's name."""
    return name if copies == 1 else f"{name}_synth{copy + 1}"


class _Untouched:
    def __call__(self, clean: Image, rng: Generator) -> Image:
        return clean


def _build(entry: Any) -> Choice:
    match list(entry.items()) if isinstance(entry, dict) else [(entry, None)]:
        case [(str(name), dict() | None as given)]:
            arguments = dict(given or {})
        case _:
            raise UnmurkError(f"Write a degradation as `snow` or `snow: {{density: 2000}}`, not as {entry!r}")
    kind = _Untouched if name == UNTOUCHED else DEGRADATIONS.find(name)
    weight = arguments.pop("weight", 1)
    if not isinstance(weight, int | float) or not 0 <= weight < float("inf"):
        raise UnmurkError(f"{name}.weight: should be a number, 0 or more (it is {weight!r})")
    try:
        return Choice(name, weight, kind(**arguments))
    except (TypeError, ValueError) as error:
        faults = [
            *unknown_keys((name,), map(str, arguments), [*inspect.signature(kind).parameters, "weight"]),
            *(type_faults((name,), error) if isinstance(error, ValidationError) else [((name,), str(error))]),
        ]
        path, message = faults[0]
        raise UnmurkError(f"{'.'.join(map(str, path[:2]))}: {message}") from error
