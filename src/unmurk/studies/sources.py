"""Finds the methods that a command names: folders of images, results files and runs."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from unmurk.config import plain_yaml
from unmurk.config.layers import OPTIONS_FILE
from unmurk.discovery.registry import DATASETS
from unmurk.errors import UnmurkError, suggest
from unmurk.evaluation.methods import Sides
from unmurk.evaluation.results import Results


@dataclass
class Source:
    path: Path
    name: str | None = None
    """What the user calls it. Sources of one name are seeds of one method."""

    results: Results | None = None
    """A folder of images has none until it is scored."""

    pictures: Callable[[str], Sides] | None = None
    recipe: dict[str, Any] | None = None
    """The options that trained it, but for its name and seed."""

    def weights(self) -> str | None:
        """The file that was scored, if it is still as it was."""
        from unmurk.inference.ledger import digest_of

        record = self.results and self.results.weights
        file = Path(str(record.get("file"))) if record else None
        return str(file) if record and file and file.is_file() and digest_of(file) == record.get("sha256") else None


def find_source(word: str, test_set: str | None = None) -> Source:
    """`word` is a path, a run's name, or either after NAME=."""
    name, _, rest = word.partition("=")
    if not rest or Path(word).exists():
        name, rest = "", word
    path = next((each for top in ("", "results", "experiments") if (each := Path(top, rest)).exists()), Path(rest))
    return read_source(_results_of_run(path, test_set) if (path / OPTIONS_FILE).is_file() else path, name or None)


def read_source(path: Path, name: str | None = None) -> Source:
    if not path.is_file():
        return Source(path, name)
    results = Results.read_json(path)
    return Source(path, name, results, _saved_pictures(path, results), _recipe(results))


def _results_of_run(run: Path, test_set: str | None) -> Path:
    if (run / "models").is_dir():
        tested = run.resolve().parent.with_name("results") / run.resolve().name
        if not tested.is_dir():
            raise UnmurkError(f"{run} has no scores yet. Run: unmurk test -opt {run / OPTIONS_FILE}")
        run = tested
    files = {file.stem: file for file in sorted(run.glob("*.json"))}
    if test_set and test_set not in files:
        raise UnmurkError(f"{run} has no scores on '{test_set}'. {suggest(test_set, files)}")
    if not test_set and len(files) != 1:
        raise UnmurkError(f"{run} has scores on {', '.join(files) or 'no set'}. Choose one with --set")
    return files[test_set] if test_set else files.popitem()[1]


def _options_in(folder: Path) -> dict[str, Any]:
    file = folder / OPTIONS_FILE
    options = plain_yaml.parse(file.read_bytes(), str(file)) if file.is_file() else None
    return options if isinstance(options, dict) else {}


def _recipe(results: Results) -> dict[str, Any] | None:
    options = _options_in(Path(str(results.weights.get("file"))).parent.parent) if results.weights else {}
    recipe = {key: value for key, value in options.items() if key not in ("name", "manual_seed")}
    return recipe | {"mode": results.mode} if recipe else None


def _saved_pictures(file: Path, results: Results) -> Callable[[str], Sides] | None:
    """What `unmurk test` wrote beside its scores, with the inputs and targets from the set that it read."""
    options, folder = _options_in(file.parent), file.parent / "visualization" / file.stem
    sets = [each for each in options.get("datasets", {}).values() if each and each.get("name") == file.stem]
    if not (sets and folder.is_dir()):
        return None
    suffix = options.get("val", {}).get("suffix")
    positions = {image.name: index for index, image in enumerate(results.images)}

    @cache
    def open_set() -> Any:
        return DATASETS.find(sets[-1].get("type", DATASETS.default))(sets[-1] | {"phase": "test"})

    def pictures(name: str) -> Sides:
        from unmurk.architecture import as_fractions
        from unmurk.images import read_rgb, to_tensor

        index, dataset = positions[name], open_set()
        sample = dataset[index] if len(dataset) == len(positions) else None
        if sample is None or not results.images[index].was_scored_against(sample.get("gt")):
            raise UnmurkError(f"The set '{file.stem}' has changed since {file} was written. Test again")
        restored = to_tensor(read_rgb(folder / (f"{name}_{suffix}.png" if suffix else f"{name}.png")))
        return Sides(as_fractions(sample["lq"]), restored, as_fractions(sample["gt"]) if "gt" in sample else None)

    return pictures


def group_seeds(sources: Sequence[Source]) -> dict[str, list[Source]]:
    """By the name of the method. Unnamed runs belong together if only their seeds differ."""
    groups: list[list[Source]] = []
    for source in sources:
        group = next((group for group in groups if _are_seeds(group[0], source)), None)
        if group is None:
            groups.append([source])
        elif twin := next((other for other in group if _are_one_run(other, source)), None):
            raise UnmurkError(f"{twin.path} and {source.path} are the same run, and cannot count as two seeds")
        else:
            group.append(source)
    names = [group[0].name or _common_name(group) for group in groups]
    paths = [group[0].name or str(group[0].path) for group in groups]
    names = [name if names.count(name) == 1 else path for name, path in zip(names, paths, strict=True)]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UnmurkError(f"{twice} is given twice")
    return dict(zip(names, groups, strict=True))


def _are_seeds(one: Source, other: Source) -> bool:
    if one.name or other.name:
        return one.name == other.name
    return one.recipe is not None and one.recipe == other.recipe and _record(one, "seed") != _record(other, "seed")


def _record(source: Source, key: str) -> Any:
    return (source.results.weights or {}).get(key) if source.results else None


def _are_one_run(one: Source, other: Source) -> bool:
    digest = _record(one, "sha256")
    return one.path.resolve() == other.path.resolve() or (digest is not None and digest == _record(other, "sha256"))


def _common_name(group: Sequence[Source]) -> str:
    names = [source.results.method if source.results else source.path.resolve().name for source in group]
    stems = {re.sub(r"[-_ ]*(seed|s)?[-_ ]?\d+$", "", name) for name in names}
    return stems.pop() or names[0] if len(names) > len(stems) == 1 else names[0]
