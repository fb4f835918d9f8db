"""Finds unknown keys and wrong arguments, once the plugins are in."""

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from unmurk.config.foreign_keys import ANYWHERE, keys_read_by
from unmurk.config.types import Dataset, Options, Part, Section, Train, phase_of
from unmurk.discovery.registry import ARCHITECTURES, DATASETS, LOSSES, METRICS, MODELS
from unmurk.errors import UnmurkError, suggest
from unmurk.metrics.protocols import find_protocol
from unmurk.optimization.optimizers import find_optimizer
from unmurk.optimization.schedule import find_schedule
from unmurk.support.arguments import Fault, KeyPath, argument_faults, near_misses, type_faults, unknown_keys

PHASES = ("train", "val", "test")

STOCK_KEYS: dict[KeyPath, set[str]] = {
    ("val",): {"pbar"},
    ("datasets",): {"use_shuffle", "prefetch_mode", "num_prefetch_queue", "pin_memory", "persistent_workers"},
}
"""BasicSR's switches for what is always on here. Stock files carry them, so they are accepted."""

OUR_MODELS_KEYS: tuple[str, ...] = ("losses", "frame_losses", "match_exposure", "accumulate", "precision", "compile")
OUR_MODELS_KEYS += ("scale_weights", "param_groups", "freeze")


def find_faults(options: Options) -> Iterator[Fault]:
    try:
        model = MODELS.find(options.model_type)
    except UnmurkError as error:
        yield ("model_type",), str(error)
        return
    yield from _model_faults(options, model)
    yield from _name_faults(options)
    for key, dataset in options.datasets.items():
        if phase_of(key) not in PHASES or (phase_of(key) == "train" and key != "train"):
            yield ("datasets", key), f"unknown key. {suggest(key, PHASES)} Further sets go under val_2, test_2, ..."
        elif dataset:
            yield from _dataset_faults(("datasets", key), dataset, options.scale)

    train = options.train
    yield from _part_faults(("network_g",), options.network_g, ARCHITECTURES.find)
    yield from _part_faults(("train", "optim_g"), train.optim_g, find_optimizer, supplied=["params"])
    yield from _part_faults(("train", "scheduler"), train.scheduler, find_schedule, supplied=["at", "optimizer"])
    yield from _group_faults(train)
    yield from _stage_faults(options)
    for name, loss in train.all_losses.items():
        yield from _part_faults(
            ("train", "losses", name) if name in train.losses else ("train", name), loss, _find_loss
        )
    for name, frame_loss in train.frame_losses.items():
        yield from _part_faults(("train", "frame_losses", name), frame_loss, _find_loss)
    yield from _dropping_nothing(("train", "losses"), train.losses)
    yield from _dropping_nothing(("train", "frame_losses"), train.frame_losses)
    yield from _dropping_nothing(("val", "metrics"), options.val.metrics)
    yield from _lookup_faults(("val", "protocol"), find_protocol, options.val.protocol)
    for name, metric in options.val.metrics.items():
        if metric:
            yield from _lookup_faults(("val", "metrics", name, "type"), METRICS.find, metric.type)


def _find_loss(name: str) -> Any:
    loss = LOSSES.find(name)
    if inspect.isclass(loss) and "target_is_real" in inspect.signature(getattr(loss, "forward", loss)).parameters:
        raise UnmurkError(
            f"{name} scores a discriminator. Use model_type: SRGANModel, with network_d and train.gan_opt"
        )
    return loss


def _group_faults(train: Train) -> Iterator[Fault]:
    def find(name: str) -> Any:
        return find_optimizer(train.optim_g.type)

    for pattern, arguments in train.param_groups.items():
        group = Part(**train.optim_g.plain() | (arguments or {}))
        faults = _part_faults(("train", "param_groups", pattern), group, find, supplied=["params"])
        yield from (fault for fault in faults if fault[0][-1] in (arguments or {}))


def _stage_faults(options: Options) -> Iterator[Fault]:
    stages, dataset = options.train.progressive, options.datasets.get("train")
    if stages and dataset and max(stages.batch_sizes) > dataset.batch_size_per_gpu:
        yield ("train", "progressive", "batch_sizes"), "raise datasets.train.batch_size_per_gpu to the largest of these"


def _model_faults(options: Options, model: type) -> Iterator[Fault]:
    """A model other than ours may read keys of its own, such as `network_d`, and may ignore some of ours."""
    ours = MODELS["RestorationModel"]
    foreign = set() if model is ours else keys_read_by(model)
    yield from _section_faults((), options, foreign)
    if not issubclass(model, ours):
        for key in OUR_MODELS_KEYS:
            if (
                getattr(options.train, key) != Train.model_fields[key].default
                and not {("train", key), (ANYWHERE, key)} & foreign
            ):
                yield ("train", key), f"{options.model_type} would ignore this. Use model_type: RestorationModel"


def _section_faults(path: KeyPath, section: Section, foreign: set[KeyPath]) -> Iterator[Fault]:
    fields = type(section).model_fields
    unread = [key for key in section.undeclared if not {(*path, key), (ANYWHERE, key)} & foreign]
    yield from unknown_keys(path, [key for key in unread if key not in STOCK_KEYS.get(path, ())], fields)
    for key in fields:
        inner = getattr(section, key)
        if isinstance(inner, Section) and not isinstance(inner, Part):
            yield from _section_faults((*path, key), inner, foreign)


def _name_faults(options: Options) -> Iterator[Fault]:
    """These names become files."""
    names: dict[KeyPath, str | None] = {("name",): options.name, ("val", "suffix"): options.val.suffix or None}
    for phase in ("val", "test"):
        taken = set()
        for key, dataset in options.sets_of(phase).items():
            names["datasets", key, "name"] = dataset.name
            if dataset.name in taken:
                yield ("datasets", key, "name"), f"two sets are called '{dataset.name}'"
            taken.add(dataset.name)
    for path, name in names.items():
        if name is not None and not re.fullmatch(r"[^./\\\0][^/\\\0]{0,149}", name):
            yield path, f"{name!r} cannot name a file: use up to 150 characters, with no slash or leading dot"


def _dataset_faults(path: KeyPath, dataset: Dataset, scale: int) -> Iterator[Fault]:
    if dataset.protocol:
        yield from _lookup_faults((*path, "protocol"), find_protocol, dataset.protocol)
    try:
        cls = DATASETS.find(dataset.type)
    except UnmurkError as error:
        yield (*path, "type"), str(error)
        return
    declared = getattr(cls, "Options", None)
    known = {
        *Dataset.model_fields,
        *STOCK_KEYS["datasets",],
        *(declared.model_fields if declared else _dataset_keys(cls)),
    }
    unknown = list(unknown_keys(path, dataset.undeclared, known))
    yield from unknown
    if declared and not unknown:
        try:
            checked = declared.model_validate(dataset.plain() | {"phase": phase_of(str(path[1])), "scale": scale})
        except ValidationError as error:
            yield from type_faults(path, error)
        except UnmurkError as error:
            yield path, str(error)
        else:
            for inner, keys in getattr(checked, "members", {}).items():  # of a set that is made of others
                yield from _dataset_faults((*path, *inner), Dataset(**keys), scale)


def _dataset_keys(cls: type) -> set[str]:
    return {str(path[-1]) for path in keys_read_by(cls) if len(path) == 1 or path[0] == ANYWHERE}


def _part_faults(
    path: KeyPath, part: Part | None, find: Callable[[str], Any], supplied: Collection[str] = ()
) -> Iterator[Fault]:
    if part is None:
        return
    try:
        target = find(part.type)
    except UnmurkError as error:
        yield (*path, "type"), str(error)
    else:
        yield from argument_faults(path, target, part.arguments, supplied)


def _lookup_faults(path: KeyPath, find: Callable[[str], Any], name: str) -> Iterator[Fault]:
    try:
        find(name)
    except UnmurkError as error:
        yield path, str(error)


def _dropping_nothing(path: KeyPath, parts: Mapping[str, Part | None]) -> Iterator[Fault]:
    """A misspelt `contrst: null` would leave the loss in."""
    nulls = [name for name, part in parts.items() if part is None]
    return near_misses(path, nulls, parts.keys() - nulls)
