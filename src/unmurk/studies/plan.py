"""A study file, and the runs that it stands for."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from unmurk.config import plain_yaml
from unmurk.config.layers import Layer, file_layers, find_option_file, read_mapping
from unmurk.config.loading import options_from
from unmurk.config.types import Options
from unmurk.errors import UnmurkError
from unmurk.support.arguments import type_faults, unknown_keys

MOST_RUNS = 1000


class StudyFile(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    recipe: str
    """The option file that all variants start from."""

    variants: dict[str, str | dict[str, Any] | None] = Field(min_length=1)
    """By name: the options that differ, or a file that holds them."""

    seeds: list[NonNegativeInt] = Field([0], min_length=1)


@dataclass(frozen=True)
class Run:
    variant: str
    options: Options

    @property
    def results(self) -> Path:
        return Path("results", self.options.name)

    @property
    def stamp(self) -> Path:
        return self.results / "finished"

    def digest(self) -> str:
        return hashlib.sha256(plain_yaml.dump(self.options.plain()).encode(errors="backslashreplace")).hexdigest()

    def is_finished(self) -> bool:
        return self.stamp.is_file() and self.stamp.read_text() == self.digest()


@dataclass(frozen=True)
class Study:
    file: Path
    overrides: list[str]
    runs: list[Run]
    """Every variant's first seed, then every variant's second, so that a study cut short has whole rounds."""

    @property
    def folder(self) -> Path:
        return Path("results", self.file.stem)


def read_study(name: str, overrides: list[str]) -> Study:
    """Every run's options are checked before any starts."""
    file = find_option_file(name)
    values = read_mapping(file)
    faults = list(unknown_keys((), map(str, values), StudyFile.model_fields))
    try:
        plan = StudyFile.model_validate(values)
    except ValidationError as error:
        faults += type_faults((), error)
    if faults:
        raise UnmurkError("\n".join(f"{file}: {'.'.join(map(str, path))}: {message}" for path, message in faults))
    seeds = list(dict.fromkeys(plan.seeds))
    if len(seeds) * len(plan.variants) > MOST_RUNS:
        raise UnmurkError(f"{file} has over {MOST_RUNS} runs. Split it")

    variants: dict[str, Run] = {}
    for variant, change in plan.variants.items():
        word = "_".join(re.findall(r"[\w.+-]+", variant.lower()))[:60]
        if word in variants:
            raise UnmurkError(f"{file}: the variants '{variants[word].variant}' and '{variant}' would share a folder")
        read: set[Path] = set()
        layers = [*file_layers(find_option_file(plan.recipe, file), done=read)]
        if isinstance(change, str):
            layers += file_layers(find_option_file(change, file), done=read)
        else:
            layers += file_layers(file, done=read, values=dict(change or {}))
        layers.append(Layer(str(file), {"name": f"{file.stem}-{word}"}))
        variants[word] = Run(variant, options := options_from(layers, overrides, file.stem))
        if not (options.sets_of("test") or options.sets_of("val")):
            raise UnmurkError(f"{file}: the variant '{variant}' has nothing to score. Add datasets.test")
    if len({run.options.name for run in variants.values()}) < len(variants):
        raise UnmurkError("A study names its runs by itself, so --force_yml cannot set `name`")

    def seeded(run: Run, seed: int) -> Run:
        changes = {"name": f"{run.options.name}-seed{seed}", "manual_seed": seed}
        return Run(run.variant, run.options.model_copy(update=changes, deep=True))

    return Study(file, overrides, [seeded(run, seed) for seed in seeds for run in variants.values()])
