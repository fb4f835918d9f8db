"""Lays out mean scores, a second method and the papers' rows as one table, with notes on how they were made."""

from math import isnan

from unmurk.evaluation.comparison import CONFIDENCE, Comparison, Difference
from unmurk.evaluation.published import WHOLE_SET, Benchmark
from unmurk.evaluation.results import Results
from unmurk.evaluation.tables import Table
from unmurk.metrics.protocols import find_protocol

ABSENT = "–"


def summarise(results: Results, comparison: Comparison | None = None, benchmark: Benchmark | None = None) -> Table:
    source = "measured, GT-mean" if find_protocol(results.protocol).gt_mean else "measured"
    labels = (["Set"] if results.subsets else []) + ["Method", "Source"]
    table = Table([*labels, "Images", *_headings(results)], len(labels))
    table.notes.append(f"Protocol {results.protocol}: {results.description}.")
    for each in (results, comparison.other) if comparison else (results,):
        table.notes += [f"{each.method} ran in the mode {each.mode}."] if each.mode else []
    if comparison:
        table.notes.append(f"Differences are paired by image, with {CONFIDENCE:.0%} confidence intervals.")
    if benchmark:
        table.notes.append(f"Published rows are copied from {benchmark.source}, which does not state its protocol.")
        table.notes += _reasons_not_to_compare(results, benchmark)

    for subset in [None, *results.subsets]:
        measured = [(results.method, map(format_score, results.mean(subset).values()))]
        if comparison:
            other = comparison.other.method
            measured += [
                (other, map(format_score, comparison.other_mean(subset).values())),
                (f"{results.method} − {other}", map(_format_difference, comparison.differences(subset).values())),
            ]
        rows = [[method, source, str(len(results.select(subset))), *scores] for method, scores in measured]
        if published := benchmark and benchmark.set_for(subset):
            kinds = [str(results.metrics[name]["type"]).replace("-", "") for name in results.names]
            for method, scores in published.rows.items():
                cells = [scores.get(kind, ABSENT) for kind in kinds]
                rows.append([method, "published", str(published.images), *cells])
        table.blocks.append([[subset or WHOLE_SET, *row] for row in rows] if results.subsets else rows)
    return table


def list_images(results: Results) -> Table:
    rows = [[image.name, *map(format_score, image.scores.values())] for image in results.images]
    return Table(["Image", *_headings(results)], 1, [rows], [f"Protocol {results.protocol}."])


def _headings(results: Results) -> list[str]:
    return [f"{name} {'↑' if results.higher_is_better(name) else '↓'}" for name in results.names]


def format_score(score: float, sign: str = "") -> str:
    return ABSENT if isnan(score) else f"{score:{sign}.4f}".replace("inf", "∞")


def _format_difference(difference: Difference) -> str:
    if difference.interval is None:
        return f"{format_score(difference.mean, '+')} (no interval)"
    low, high = difference.interval
    return f"{difference.mean:+.4f} ({low:+.4f} to {high:+.4f})"


def _reasons_not_to_compare(results: Results, benchmark: Benchmark) -> list[str]:
    reasons = []
    if results.protocol != benchmark.protocol:
        reasons.append(f"the usual protocol for {benchmark.name} is {benchmark.protocol}, not {results.protocol}")
    if results.mode not in (None, "whole"):
        reasons.append(f"papers restore whole images, and these ran in the mode {results.mode}")
    sets = {subset: published for subset in [None, *results.subsets] if (published := benchmark.set_for(subset))}
    if not sets:
        reasons.append(f"they are for the subsets {', '.join(benchmark.sets)}, and these images have none of those")
    for subset, published in sets.items():
        if published.images != (count := len(results.select(subset))):
            reasons.append(f"{subset or benchmark.name} has {published.images} images, not {count}")
    return [f"NOT COMPARABLE with the published rows: {'; '.join(reasons)}."] if reasons else []
