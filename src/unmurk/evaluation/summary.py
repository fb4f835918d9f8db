"""Lays out the methods' means, their costs and the papers' rows as one table, with notes on how they were made."""

from collections import defaultdict
from collections.abc import Sequence
from math import isnan, nan

from unmurk.evaluation.comparison import CONFIDENCE, Difference, compare
from unmurk.evaluation.methods import COST_SIDE, Cost, Method
from unmurk.evaluation.published import WHOLE_SET, Benchmark
from unmurk.evaluation.results import Results
from unmurk.evaluation.tables import Bold, Table
from unmurk.metrics.protocols import find_protocol

ABSENT = "–"
PUBLISHED = "†"
COST_HEADINGS = ["Params (M)", "MACs (G)", "Time (ms)"]
PAPERS_DECIMALS = {"psnr": 2, "ssim": 3, "mae": 3, "lpips": 3, "niqe": 2, "ilniqe": 2, "brisque": 2}


def summarise(methods: Sequence[Method], benchmark: Benchmark | None = None, decimals: int | None = None) -> Table:
    """`methods` are aligned. Without `decimals`, each metric has as many as papers give it."""
    first = methods[0].results
    places = {name: decimals or decimals_of(first, name) for name in first.names}
    subsets = first.subsets if len({image.subset for image in first.images}) > 1 else []
    labels = (["Set"] if subsets else []) + ["Method"]
    costs = COST_HEADINGS if any(method.cost for method in methods) else []
    reasons = _reasons_not_to_compare(methods, benchmark) if benchmark else []
    table = Table([*labels, *(heading_of(first, name) for name in first.names), *costs], len(labels))
    mark = " (GT-mean)" if find_protocol(first.protocol).gt_mean else ""

    for subset in [None, *subsets]:
        rows = [
            [method.name + mark, *_scores(method, subset, places), *_costs(method.cost)[: len(costs)]]
            for method in methods
        ]
        published = _published_rows(first, benchmark, subset) if benchmark else []
        rows += [row + [ABSENT] * len(costs) for row in published]
        _embolden_the_best(rows[: len(methods)] if reasons else rows, first)
        rows = [[subset or WHOLE_SET, *row] for row in rows] if subsets else rows
        table.blocks += filter(None, [rows[: len(methods)], rows[len(methods) :]])

    counts = "".join(f", {len(first.select(subset))} of them {subset}" for subset in subsets)
    table.notes.append(f"Means over {len(first.images)} images{counts}.")
    table.notes += _notes_on_the_runs(methods)
    if len(methods) == 2:
        table.notes.append(_paired_difference(first, methods[1].results, places))
    if benchmark:
        table.notes.append(f"{PUBLISHED} Published: copied from {benchmark.source}, which does not state its protocol.")
        table.notes += [f"NOT COMPARABLE with the published rows: {'; '.join(reasons)}."] if reasons else []
    return table


def _kind(results: Results, name: str) -> str:
    return str(results.metrics[name]["type"]).replace("-", "")


def decimals_of(results: Results, name: str) -> int:
    return PAPERS_DECIMALS.get(_kind(results, name).lower().removeprefix("calculate_"), 4)


def heading_of(results: Results, name: str) -> str:
    return f"{name.upper() if name in PAPERS_DECIMALS else name} {'↑' if results.higher_is_better(name) else '↓'}"


def format_score(score: float, sign: str = "", decimals: int = 4) -> str:
    return ABSENT if isnan(score) else f"{score:{sign}.{decimals}f}".replace("inf", "∞")


def _scores(method: Method, subset: str | None, places: dict[str, int]) -> list[str]:
    spread = method.spread(subset)
    return [
        " ± ".join(format_score(value, "", places[name]) for value in ([mean, spread[name]] if spread else [mean]))
        for name, mean in method.results.mean(subset).items()
    ]


def _costs(cost: Cost | None) -> list[str]:
    if cost is None:
        return [ABSENT] * len(COST_HEADINGS)
    return [f"{cost.parameters / 1e6:.2f}", f"{cost.multiply_adds / 1e9:.2f}", f"{cost.seconds * 1e3:.1f}"]


def _published_rows(results: Results, benchmark: Benchmark, subset: str | None) -> list[list[str]]:
    only = {image.subset for image in results.select(subset)}
    published = benchmark.set_for(only.pop() if len(only) == 1 else None) or (
        subset is None and benchmark.set_for(None)
    )
    return [
        [name + PUBLISHED, *(scores.get(_kind(results, metric), ABSENT) for metric in results.names)]
        for name, scores in (published.rows.items() if published else ())
    ]


def _embolden_the_best(rows: list[list[str]], results: Results) -> None:
    """As printed, so that scores which look equal are both bold."""
    for column, name in enumerate(results.names, 1):
        cells = [row[column].split()[0].replace("∞", "inf") for row in rows]
        values = [nan if cell == ABSENT else float(cell) for cell in cells]
        if len(known := [value for value in values if not isnan(value)]) > 1:
            best = max(known) if results.higher_is_better(name) else min(known)
            for row, value in zip(rows, values, strict=True):
                row[column] = Bold(row[column]) if value == best else row[column]


def _notes_on_the_runs(methods: Sequence[Method]) -> list[str]:
    """A fact that all methods share is said once. Otherwise its methods are named."""
    facts = defaultdict(list)
    for method in methods:
        results, seeds = method.results, len(method.runs)
        for fact in (
            f"Protocol {results.protocol}: {results.description}",
            results.mode and f"Mode {results.mode}",
            seeds > 1 and f"Mean ± standard deviation of {seeds} seeds",
        ):
            if fact:
                facts[fact].append(method.name)
    notes = [
        f"{fact}." if len(names) == len(methods) else f"{fact} ({', '.join(names)})." for fact, names in facts.items()
    ]
    if cost := next((method.cost for method in methods if method.cost), None):
        notes.append(f"Multiply-adds (MACs) and time are for {COST_SIDE}×{COST_SIDE} pixels, on {cost.processor}.")
    return notes


def _paired_difference(first: Results, second: Results, places: dict[str, int]) -> str:
    def spelled(name: str, difference: Difference) -> str:
        interval = " to ".join(format_score(end, "+", places[name]) for end in difference.interval or ())
        return f"{name} {format_score(difference.mean, '+', places[name])} ({interval or 'no interval'})"

    comparison = compare(first, second)
    parts = [
        (f"{subset}: " if subset else "") + ", ".join(spelled(*each) for each in comparison.differences(subset).items())
        for subset in [None, *first.subsets * (len(first.subsets) > 1)]
    ]
    return f"{first.method} − {second.method}, paired by image, with {CONFIDENCE:.0%} intervals: {'; '.join(parts)}."


def _reasons_not_to_compare(methods: Sequence[Method], benchmark: Benchmark) -> list[str]:
    results, reasons = methods[0].results, []
    if results.protocol != benchmark.protocol:
        reasons.append(f"the usual protocol for {benchmark.name} is {benchmark.protocol}, not {results.protocol}")
    for each in (method.results for method in methods):
        if each.mode not in (None, "whole"):
            reasons.append(f"papers restore whole images, and {each.method} ran in the mode {each.mode}")
    sets = {subset: published for subset in [None, *results.subsets] if (published := benchmark.set_for(subset))}
    if not sets:
        reasons.append(f"they are for the subsets {', '.join(benchmark.sets)}, and these images have none of those")
    for subset, published in sets.items():
        if published.images != (count := len(results.select(subset))):
            reasons.append(f"{subset or benchmark.name} has {published.images} images, not {count}")
    return reasons
