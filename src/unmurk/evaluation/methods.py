"""What a comparison knows of one method: its scores for each seed, its pictures and its cost."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from math import isfinite, nan
from statistics import stdev
from typing import TYPE_CHECKING, Any, NamedTuple

from unmurk import __version__
from unmurk.errors import UnmurkError
from unmurk.evaluation.comparison import compare, in_order_of
from unmurk.evaluation.results import Results

if TYPE_CHECKING:
    from torch import Tensor

FORMAT_VERSION = 1
COST_SIDE = 256


class Sides(NamedTuple):
    degraded: "Tensor | None"
    restored: "Tensor"
    clean: "Tensor | None"


@dataclass(frozen=True)
class Cost:
    """Of one image of COST_SIDE pixels squared."""

    parameters: int
    multiply_adds: int
    seconds: float
    processor: str


@dataclass
class Method:
    name: str
    runs: list[Results]
    """One for each seed."""

    pictures: Callable[[str], Sides] | None = None
    """Those of the first run, by the name that an image has there."""

    cost: Cost | None = None

    @cached_property
    def results(self) -> Results:
        """Each image's mean over the seeds."""
        images = [
            replace(
                same[0], scores={name: sum(one.scores[name] for one in same) / len(same) for name in same[0].scores}
            )
            for same in zip(*(run.images for run in self.runs), strict=True)
        ]
        modes = dict.fromkeys(run.mode for run in self.runs if run.mode)
        return replace(self.runs[0], method=self.name, images=images, mode=", ".join(modes) or None)

    def spread(self, subset: str | None = None) -> dict[str, float]:
        """The sample standard deviation of the seeds' means. One seed has none."""
        means = [run.mean(subset) for run in self.runs]
        values = {name: [mean[name] for mean in means] for name in means[0] if len(means) > 1}
        return {name: stdev(each) if all(map(isfinite, each)) else nan for name, each in values.items()}


def aligned(methods: Sequence[Method]) -> list[Method]:
    """The methods with the first one's images, subsets and metrics, in its order."""
    first = methods[0].runs[0]
    if not first.names:
        raise UnmurkError(f"{methods[0].name} has no scores")
    return [replace(method, runs=[in_order_of(first, run) for run in method.runs]) for method in methods]


def leads(methods: Sequence[Method], metric: str) -> list[float]:
    """For each image, how far the first method is ahead of the best of the others. Alone, how good it is."""
    sign = 1 if methods[0].results.higher_is_better(metric) else -1
    scores = zip(*([sign * image.scores[metric] for image in each.results.images] for each in methods), strict=True)
    return [0 if ours == (best := max(others, default=0)) else ours - best for ours, *others in scores]


def to_json(methods: Sequence[Method]) -> dict[str, Any]:
    def described(method: Method) -> dict[str, Any]:
        return {
            "name": method.name,
            "mean": method.results.mean(),
            "spread": method.spread(),
            "cost": method.cost and asdict(method.cost),
            "comparison": None if method is methods[0] else compare(method.results, methods[0].results).to_json(),
            "runs": [run.to_json() for run in method.runs],
        }

    head = {"format_version": FORMAT_VERSION, "version": __version__, "protocol": methods[0].results.protocol}
    return head | {"methods": [described(method) for method in methods]}


def to_rows(methods: Sequence[Method]) -> list[list[Any]]:
    """A heading, then a row for each image, with a column for each method and metric."""
    first = methods[0].results
    heading = [
        "name",
        "subset",
        "clean",
        "protocol",
        *(f"{each.name} {name}" for each in methods for name in first.names),
    ]
    return [heading] + [
        [same[0].name, same[0].subset, same[0].clean, first.protocol, *(x for one in same for x in one.scores.values())]
        for same in zip(*(method.results.images for method in methods), strict=True)
    ]
