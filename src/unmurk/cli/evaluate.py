"""`unmurk evaluate`"""

from argparse import ArgumentParser, Namespace
from inspect import signature
from pathlib import Path
from typing import Any

from unmurk.cli.restore import add_device_option
from unmurk.discovery.registry import METRICS
from unmurk.errors import UnmurkError
from unmurk.evaluation.comparison import Comparison, compare, require_same_scoring
from unmurk.evaluation.published import Benchmark, find_benchmark
from unmurk.evaluation.results import Results, write_json, write_text
from unmurk.evaluation.summary import summarise
from unmurk.evaluation.tables import Table
from unmurk.metrics.protocols import PROTOCOLS, find_protocol


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("restored", type=Path, metavar="RESTORED", help="a folder of outputs, or a saved results JSON")
    parser.add_argument(
        "clean", type=Path, nargs="?", metavar="CLEAN", help="a folder of clean images, or an LMDB from `prepare`"
    )
    parser.add_argument("--protocol", metavar="NAME", help=f"{', '.join(PROTOCOLS)} (default: the benchmark's, or rgb)")
    parser.add_argument(
        "--metrics",
        nargs="+",
        metavar="NAME",
        help="psnr, ssim, mae, lpips, niqe, ilniqe, brisque or a plugin (default: the protocol's; with no CLEAN, niqe)",
    )
    parser.add_argument("--metric-weights", metavar="DIR", help="the weights of LPIPS, IL-NIQE and BRISQUE, offline")
    parser.add_argument("--benchmark", metavar="NAME", help="add the papers' rows for it, such as lolv1 or snow100k-l")
    parser.add_argument(
        "--against",
        type=Path,
        action="append",
        default=[],
        metavar="OTHER",
        help="a second method's folder or JSON, to compare",
    )
    parser.add_argument("--name", help="of the method in tables (default: the folder's)")
    add_device_option(parser)

    files = parser.add_argument_group("files to write")
    files.add_argument("--json", type=Path, metavar="FILE", help="means and per-image scores")
    files.add_argument("--csv", type=Path, metavar="FILE", help="per-image scores")
    files.add_argument("--markdown", type=Path, metavar="FILE", help="the table")
    files.add_argument("--latex", type=Path, metavar="FILE", help="the table")
    files.add_argument("--html", type=Path, metavar="FILE", help="a report with sliders, error maps and spectra")

    report = parser.add_argument_group("more in the report")
    report.add_argument("--degraded", type=Path, metavar="DIR", help="the method's inputs, for before and after")
    report.add_argument("--views", type=Path, metavar="PHOTO", help="show what the net's modules see in this photo")
    report.add_argument("--model", metavar="NAME_OR_FILE", help="the net for --views")


def run(arguments: Namespace) -> None:
    if len(arguments.against) > 1:
        raise UnmurkError("--against takes one other method. Run the command once for each")
    arguments.against = next(iter(arguments.against), None)
    if bool(arguments.views) != bool(arguments.model) or (arguments.views and not arguments.html):
        raise UnmurkError("--views PHOTO and --model NAME_OR_FILE go together, and need --html FILE")
    benchmark = find_benchmark(arguments.benchmark) if arguments.benchmark else None
    if arguments.restored.suffix.lower() == ".json":
        _tabulate_saved(arguments, benchmark)
    else:
        _score_folder(arguments, benchmark)


def _tabulate_saved(arguments: Namespace, benchmark: Benchmark | None) -> None:
    for key in ("clean", "protocol", "metrics", "metric_weights", "degraded", "html"):
        if getattr(arguments, key):
            option = "CLEAN" if key == "clean" else f"--{key.replace('_', '-')}"
            raise UnmurkError(f"{option} needs a folder of images, but {arguments.restored} holds finished scores")
    results = Results.read_json(arguments.restored)
    results.method = arguments.name or results.method
    comparison = compare(results, Results.read_json(arguments.against)) if arguments.against else None
    _write_scores(arguments, results, comparison, benchmark)


def _score_folder(arguments: Namespace, benchmark: Benchmark | None) -> None:
    protocol = find_protocol(arguments.protocol or (benchmark.protocol if benchmark else "rgb"))

    from unmurk.evaluation.folders import Outputs, score_outputs
    from unmurk.metrics.scoring import Scorer
    from unmurk.support.devices import usable_device

    # Whatever can fail quickly comes before the scoring, which can take hours.
    device = usable_device(arguments.device)
    outputs = Outputs(arguments.restored, arguments.clean, arguments.degraded)
    against = arguments.against
    other = against and (Results.read_json(against) if against.is_file() else Outputs(against, arguments.clean))
    names = arguments.metrics or (protocol.metrics if outputs.has_clean else ["niqe"])
    scorer = Scorer(protocol.name, {name.lower(): _metric_options(name, arguments.metric_weights) for name in names})
    name, other_name = _method_names(arguments.restored, against)
    if isinstance(other, Results):
        require_same_scoring(Results.of(scorer, name), other)
    views = None
    if arguments.views:
        from unmurk.evaluation.report.views import draw_views

        views = draw_views(arguments.views, arguments.model, device)

    results = score_outputs(outputs, scorer, arguments.name or name, device)
    results.benchmark = benchmark.name if benchmark else None
    if isinstance(other, Outputs):
        other = score_outputs(other, scorer, other_name, device)
    table = _write_scores(arguments, results, compare(results, other) if other else None, benchmark)
    if arguments.html:
        from unmurk.evaluation.report.cases import draw_cases
        from unmurk.evaluation.report.scores import write_report

        write_report(arguments.html, results, table, draw_cases(results, outputs, scorer), views)


def _metric_options(name: str, weights: str | None) -> dict[str, Any]:
    kind = next((known for known in METRICS if known.lower() == name.lower()), name)
    takes_weights = weights and "weights" in signature(METRICS.find(kind).__init__).parameters
    return {"type": kind} | ({"weights": weights} if takes_weights else {})


def _method_names(first: Path, second: Path | None) -> tuple[str, str]:
    """The folders' own names, unless they are the same."""
    names = first.resolve().name, second.resolve().name if second else ""
    return (str(first), str(second)) if names[0] == names[1] else names


def _write_scores(
    arguments: Namespace, results: Results, comparison: Comparison | None, benchmark: Benchmark | None
) -> Table:
    table = summarise(results, comparison, benchmark)
    print(table.plain(), end="")
    if arguments.json:
        write_json(arguments.json, results.to_json() | ({"comparison": comparison.to_json()} if comparison else {}))
    if arguments.csv:
        results.write_csv(arguments.csv)
    if arguments.markdown:
        write_text(arguments.markdown, table.markdown())
    if arguments.latex:
        write_text(arguments.latex, table.latex())
    return table
