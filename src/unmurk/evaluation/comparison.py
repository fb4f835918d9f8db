"""The paired difference of two methods on the same images, with its confidence interval."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, replace
from math import isfinite, sqrt
from operator import attrgetter
from pathlib import PurePath
from typing import Any

from unmurk.errors import UnmurkError
from unmurk.evaluation.results import ImageScores, Results

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Difference:
    mean: float
    interval: tuple[float, float] | None
    """None where there is a single scene, or an infinite score."""


@dataclass(frozen=True)
class Comparison:
    other: Results
    pairs: list[tuple[ImageScores, ImageScores]]

    def differences(self, subset: str | None = None) -> dict[str, Difference]:
        """First method minus second, by metric."""
        pairs = [(a, b) for a, b in self.pairs if subset in (None, a.subset)]
        scenes = [a.clean or a.name for a, _ in pairs]
        return {
            name: mean_with_interval([_minus(a.scores[name], b.scores[name]) for a, b in pairs], scenes)
            for name in pairs[0][0].scores
        }

    def to_json(self) -> dict[str, Any]:
        def listed(subset: str | None) -> dict[str, Any]:
            return {name: asdict(difference) for name, difference in self.differences(subset).items()}

        subsets = {subset: listed(subset) for subset in sorted({a.subset for a, _ in self.pairs if a.subset})}
        return {"against": self.other.method, "confidence": CONFIDENCE, "difference": listed(None), "subsets": subsets}


def _minus(a: float, b: float) -> float:
    return 0.0 if a == b else a - b  # two infinite PSNRs are a tie


def mean_with_interval(values: Sequence[float], scenes: Sequence[Hashable]) -> Difference:
    """Student's t interval, with the variance clustered by scene.

    Ten hazy versions of one photo are not ten independent trials. With one image a scene, this is the plain interval.
    """
    from scipy.special import stdtrit

    mean = sum(values) / len(values)
    residuals: dict[Hashable, float] = defaultdict(float)
    for value, scene in zip(values, scenes, strict=True):
        residuals[scene] += value - mean
    count = len(residuals)
    if count < 2 or not isfinite(mean):
        return Difference(mean, None)
    error = sqrt(sum(residual**2 for residual in residuals.values()) * count / (count - 1)) / len(values)
    reach = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * error
    return Difference(mean, (mean - reach, mean + reach))


def require_same_scoring(first: Results, second: Results) -> None:
    """`first` need not have its scores yet."""
    if first.protocol != second.protocol:
        raise UnmurkError(
            f"The protocol is '{first.protocol}' for {first.method} and '{second.protocol}' for {second.method}, "
            "so they cannot be compared"
        )
    for name in first.names or first.metrics:
        if name not in second.names or _definition(first, name) != _definition(second, name):
            raise UnmurkError(f"{second.method} has no metric '{name}' defined as it is for {first.method}")


def _definition(results: Results, name: str) -> dict[str, object]:
    return {key: value for key, value in results.metrics[name].items() if key != "weights"}


def compare(first: Results, second: Results) -> Comparison:
    require_same_scoring(first, second)
    # Methods put their own suffixes on file names, and then the clean image says which outputs belong together.
    for key in (attrgetter("name"), _clean_file):
        ours, theirs = ({key(image): image for image in each.images} for each in (first, second))
        if ours.keys() == theirs.keys() and len(first.images) == len(ours) == len(second.images):
            pairs = [(image, theirs[name]) for name, image in ours.items()]
            for a, b in pairs:
                if a.clean_digest and b.clean_digest and a.clean_digest != b.clean_digest:
                    raise UnmurkError(
                        f"{first.method} and {second.method} scored {a.name} against different clean images"
                    )
            return Comparison(second, pairs)
    odd = sorted({image.name for image in first.images} ^ {image.name for image in second.images})
    raise UnmurkError(
        f"{first.method} and {second.method} do not have the same images: only one has {', '.join(odd[:5])}"
    )


def in_order_of(first: Results, second: Results) -> Results:
    """`second` with the order, subsets and metrics of `first`."""
    images = [replace(theirs, subset=ours.subset) for ours, theirs in compare(first, second).pairs]
    ordered = replace(second, images=images)
    ordered.keep_metrics(first.names)
    return ordered


def _clean_file(image: ImageScores) -> str:
    return PurePath(image.clean or image.name).name
