"""Checks keys and values against the class or function that will receive them, without calling it."""

import inspect
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, get_type_hints

from unmurk.errors import UnmurkError, suggest

if TYPE_CHECKING:
    from pydantic import ValidationError

KeyPath = tuple[str | int, ...]
Fault = tuple[KeyPath, str]


def unknown_keys(path: KeyPath, given: Iterable[str], known: Collection[str]) -> Iterator[Fault]:
    for key in given:
        if key not in known:
            yield (*path, key), f"unknown key. {suggest(key, known) if known else 'It takes none.'}"


def near_misses(path: KeyPath, given: Iterable[str], known: Collection[str]) -> Iterator[Fault]:
    """Where any key is allowed, the ones that can only be misspellings."""
    return unknown_keys(path, (key for key in given if get_close_matches(key, known, cutoff=0.85)), known)


def type_faults(path: KeyPath, error: "ValidationError") -> Iterator[Fault]:
    for fault in error.errors():
        message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if fault["type"] == "missing":
            message = "is missing"
        elif fault["type"] in ("model_type", "dict_type"):
            message = f"should hold keys and values, not {fault['input']!r}"
        elif fault["type"] != "value_error":
            message += f" (it is {fault['input']!r})"
        yield (*path, *fault["loc"]), message


def argument_faults(
    path: KeyPath,
    target: Callable[..., Any],
    given: Mapping[str, Any],
    supplied: Collection[str] = (),
    yaml: bool = True,
) -> Iterator[Fault]:
    """What is wrong with calling `target(**given)`, when its caller adds the arguments named in `supplied`.

    Values from `yaml` are also checked against the annotations, and its keys for likely misspellings.
    """
    parameters = inspect.signature(target).parameters.values()
    kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    named = {each.name: each for each in parameters if each.kind in kinds and each.name not in supplied}
    # BasicSR's functions take any keyword and ignore it, so a misspelt one would change a score without a word.
    ignores = inspect.isfunction(target) and target.__module__.startswith("basicsr.")
    if ignores or all(each.kind is not each.VAR_KEYWORD for each in parameters):
        yield from unknown_keys(path, given, named)
    elif yaml:
        yield from near_misses(path, given.keys() - named.keys(), named.keys() - given.keys())
    for name, parameter in named.items():
        if name not in given and parameter.default is parameter.empty:
            yield (*path, name), "is missing"
    if yaml:
        yield from _value_faults(path, target, given)


def _value_faults(path: KeyPath, target: Callable[..., Any], given: Mapping[str, Any]) -> Iterator[Fault]:
    from pydantic import PydanticUserError, TypeAdapter, ValidationError  # slow to import, and `restore` does without

    hints: dict[str, Any] = {}
    with suppress(NameError, TypeError):  # annotations that exist only for a type checker
        hints = get_type_hints(target.__init__ if inspect.isclass(target) else target)
    for name in filter(hints.__contains__, given):
        try:
            # As JSON, a list passes for a tuple and text for a path, but text never passes for a number.
            TypeAdapter(hints[name]).validate_json(json.dumps(given[name]), strict=True)
        except ValidationError as error:
            yield (*path, name), next(type_faults((), error))[1]
        except PydanticUserError:
            continue  # a type that pydantic does not know, such as Tensor


def require_arguments(what: str, target: Callable[..., Any], given: Mapping[str, Any], *supplied: str) -> None:
    for (key,), fault in argument_faults((), target, given, supplied, yaml=False):
        raise UnmurkError(f"{what}: {key}: {fault}")
