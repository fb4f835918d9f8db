"""Chooses the images that a report shows, and draws each with its error map and spectra."""

from dataclasses import dataclass

from torch import Tensor

from unmurk.evaluation.folders import Outputs
from unmurk.evaluation.report import pictures
from unmurk.evaluation.results import ImageScores, Results
from unmurk.metrics.pixels import as_scored
from unmurk.metrics.scoring import Scorer

WORST_CASES = 5


@dataclass(frozen=True)
class Case:
    rank: str
    image: ImageScores
    photos: dict[str, str]
    spectra: dict[str, str]
    profiles: dict[str, list[tuple[float, float]]]
    error_map: str | None
    error_limit: float
    """The error, of 255, at the top of the map's scale: the image's 99th percentile."""


def choose_cases(results: Results) -> dict[int, str]:
    """The positions of the worst, median and best images by the first metric, each with its rank in words."""
    metric = results.names[0]
    sign = 1 if results.higher_is_better(metric) else -1
    order = sorted(range(len(results.images)), key=lambda index: sign * results.images[index].scores[metric])
    ranks = {index: f"Worst {place}" for place, index in enumerate(order[:WORST_CASES], 1)}
    return ranks | {order[len(order) // 2]: "Median"} | {order[-1]: "Best"}


def draw_cases(results: Results, outputs: Outputs, scorer: Scorer) -> list[Case]:
    cases = []
    for index, rank in choose_cases(results).items():
        sample = outputs[index]
        restored, clean = as_scored(scorer.protocol, sample.restored, sample.clean)
        degraded = outputs.degraded(index)
        sides = {
            "degraded": None if degraded is None else scorer.protocol.prepare(degraded),
            "restored": restored,
            "clean": clean,
        }
        cases.append(_draw(rank, results.images[index], {side: x for side, x in sides.items() if x is not None}))
    return cases


def _draw(rank: str, image: ImageScores, sides: dict[str, Tensor]) -> Case:
    powers = {side: pictures.power_spectrum(pixels) for side, pixels in sides.items()}
    error_map, limit = None, 1.0
    if "clean" in sides:
        error = (sides["restored"] - sides["clean"]).abs().mean(0) * 255
        limit = max(limit, error.flatten().kthvalue(1 + int(0.99 * error.numel())).values.item())
        error_map = pictures.heat_map(error, 0, limit, "inferno")
    return Case(
        rank,
        image,
        photos={side: pictures.photo(pixels) for side, pixels in sides.items()},
        spectra={
            side: pictures.heat_map(pictures.decibels(power), *pictures.SPECTRUM_DECIBELS, "viridis")
            for side, power in powers.items()
        },
        profiles={side: pictures.radial_profile(power) for side, power in powers.items()},
        error_map=error_map,
        error_limit=limit,
    )
