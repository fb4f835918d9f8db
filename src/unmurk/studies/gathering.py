"""From sources to methods that can share a table: folders are scored as the finished results were."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from inspect import signature
from pathlib import Path
from typing import Any

from unmurk.discovery.registry import METRICS
from unmurk.errors import UnmurkError, suggest
from unmurk.evaluation.comparison import require_same_scoring
from unmurk.evaluation.methods import Method, aligned
from unmurk.evaluation.published import Benchmark
from unmurk.evaluation.results import Results
from unmurk.metrics.protocols import find_protocol
from unmurk.studies.sources import Source


@dataclass(frozen=True)
class Scoring:
    """How folders are scored. What is left out follows the finished results, or else the benchmark."""

    clean: Path | None = None
    degraded: Path | None = None
    protocol: str | None = None
    metrics: Sequence[str] = field(default_factory=list)
    metric_weights: str | None = None
    benchmark: Benchmark | None = None
    device: str | None = None


def gather(groups: Mapping[str, Sequence[Source]], scoring: Scoring) -> list[Method]:
    sources = [source for group in groups.values() for source in group]
    for name, group in groups.items():
        for source in group:
            if source.results:
                source.results.method = name
    finished = [source.results for source in sources if source.results]
    for results in finished:
        if scoring.protocol not in (None, results.protocol):
            raise UnmurkError(f"{results.method} has the protocol '{results.protocol}', so it cannot be compared")
        if scoring.metrics:
            results.keep_metrics([name if name in results.names else name.lower() for name in scoring.metrics])
    if len(finished) < len(sources):
        _score_folders(groups, finished, scoring)
    return aligned(
        [
            Method(name, [each.results for each in group if each.results], group[0].pictures)
            for name, group in groups.items()
        ]
    )


def _score_folders(groups: Mapping[str, Sequence[Source]], finished: Sequence[Results], scoring: Scoring) -> None:
    benchmark = scoring.benchmark
    protocol = find_protocol(
        scoring.protocol or next((each.protocol for each in [*finished, benchmark] if each), "rgb")
    )

    from unmurk.evaluation.folders import Outputs, score_outputs
    from unmurk.metrics.scoring import Scorer
    from unmurk.support.devices import usable_device

    # Whatever can fail quickly comes before the scoring, which can take hours.
    device = usable_device(scoring.device)
    folders = [
        (name, source, Outputs(source.path, scoring.clean, scoring.degraded))
        for name, group in groups.items()
        for source in group
        if not source.results
    ]
    if finished and not scoring.metrics:
        metrics = {name: finished[0].metrics[name] for name in finished[0].names}
    else:
        kinds = scoring.metrics or (protocol.metrics if folders[0][2].has_clean else ["niqe"])
        metrics = {kind.lower(): _metric_options(kind, scoring.metric_weights) for kind in kinds}
    scorer = Scorer(protocol.name, metrics)
    for results in finished:
        require_same_scoring(Results.of(scorer, folders[0][0]), results)
    for name, source, outputs in folders:
        source.results, source.pictures = score_outputs(outputs, scorer, name, device), outputs.sides
        source.results.benchmark = benchmark.name if benchmark else None


def _metric_options(name: str, weights: str | None) -> dict[str, Any]:
    kind = next((known for known in METRICS if known.lower() == name.lower()), name)
    takes_weights = weights and "weights" in signature(METRICS.find(kind).__init__).parameters
    return {"type": kind} | ({"weights": weights} if takes_weights else {})


def weights_of(groups: Mapping[str, Sequence[Source]], named: Sequence[str] = ()) -> dict[str, str]:
    """The weights of each method that has any. `named` holds METHOD=WEIGHTS, and a run knows its own."""
    weights = {name: file for name, group in groups.items() if (file := group[0].weights())}
    for word in named:
        name, _, file = word.partition("=")
        if name not in groups or not file:
            raise UnmurkError(f"--weights {word}: write METHOD=WEIGHTS. {suggest(name, groups)}")
        weights[name] = file
    return weights


def add_costs(methods: Sequence[Method], weights: Mapping[str, str], device: str | None = None) -> None:
    for method in methods:
        if method.name in weights:
            from unmurk.evaluation.cost import measure_cost
            from unmurk.support.devices import usable_device

            method.cost = measure_cost(weights[method.name], usable_device(device))
