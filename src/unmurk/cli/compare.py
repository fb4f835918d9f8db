"""`unmurk compare`, and the options and files that `unmurk evaluate` shares with it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from unmurk.cli.restore import add_device_option
from unmurk.errors import UnmurkError
from unmurk.evaluation.methods import Method, to_json, to_rows
from unmurk.evaluation.published import find_benchmark
from unmurk.evaluation.results import write_csv, write_json, write_text
from unmurk.evaluation.summary import summarise
from unmurk.evaluation.tables import Table
from unmurk.metrics.protocols import PROTOCOLS
from unmurk.studies.gathering import Scoring, add_costs, gather, weights_of
from unmurk.studies.sources import find_source, group_seeds


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "methods",
        nargs="+",
        metavar="[NAME=]METHOD",
        help="a folder of images, a results file or a run. Those of one NAME are seeds of one method",
    )
    parser.add_argument("--clean", type=Path, metavar="DIR", help="the folders' targets, or an LMDB from `prepare`")
    parser.add_argument("--set", metavar="NAME", help="which test set of the runs, if they have several")
    parser.add_argument(
        "--weights",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=FILE",
        help="the net that made a folder, for its cost",
    )
    parser.add_argument("--decimals", type=int, choices=range(1, 9), metavar="N", help="(default: as in papers)")
    files = add_shared_arguments(parser)
    files.add_argument("--figure", type=Path, metavar="FILE", help="images by methods, with insets, as PDF or PNG")
    files.add_argument("--plot", type=Path, metavar="FILE", help="score against cost, as PDF or PNG")
    parser.add_argument(
        "--images",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME[@X,Y]",
        help="the figure's rows, and their insets' middles",
    )
    parser.add_argument(
        "--cost", choices=["parameters", "multiply-adds", "time"], default="parameters", help="of the plot"
    )


def add_shared_arguments(parser: ArgumentParser) -> Any:
    parser.add_argument("--degraded", type=Path, metavar="DIR", help="the inputs, to show beside the results")
    parser.add_argument("--protocol", metavar="NAME", help=f"{', '.join(PROTOCOLS)} (default: the benchmark's, or rgb)")
    parser.add_argument(
        "--metrics",
        nargs="+",
        metavar="NAME",
        help="psnr, ssim, mae, lpips, niqe, ilniqe, brisque or a plugin (default: the protocol's, or niqe)",
    )
    parser.add_argument("--metric-weights", metavar="DIR", help="the weights of LPIPS, IL-NIQE and BRISQUE, offline")
    parser.add_argument("--benchmark", metavar="NAME", help="add the papers' rows for it, such as lolv1 or snow100k-l")
    add_device_option(parser)
    files = parser.add_argument_group("files to write")
    files.add_argument("--json", type=Path, metavar="FILE", help="means and per-image scores")
    files.add_argument("--csv", type=Path, metavar="FILE", help="per-image scores")
    files.add_argument("--markdown", type=Path, metavar="FILE", help="the table")
    files.add_argument("--latex", type=Path, metavar="FILE", help="the table")
    files.add_argument("--html", type=Path, metavar="FILE", help="a page to look through every image")
    return files


def scoring_of(arguments: Namespace) -> Scoring:
    benchmark = find_benchmark(arguments.benchmark) if arguments.benchmark else None
    options = arguments.protocol, arguments.metrics or [], arguments.metric_weights
    return Scoring(arguments.clean, arguments.degraded, *options, benchmark, arguments.device)


def show_table(arguments: Namespace, table: Table) -> None:
    print(table.plain(), end="")
    if arguments.markdown:
        write_text(arguments.markdown, table.markdown())
    if arguments.latex:
        write_text(arguments.latex, table.latex())


def run(arguments: Namespace) -> None:
    for path in filter(None, (arguments.figure, arguments.plot)):
        if path.suffix.lower() not in (".pdf", ".png"):
            raise UnmurkError(f"{path}: a figure's name must end in .pdf or .png")
    scoring = scoring_of(arguments)
    groups = group_seeds([find_source(word, arguments.set) for word in arguments.methods])
    weights = weights_of(groups, arguments.weights)
    if arguments.plot and not weights:
        raise UnmurkError("--plot needs to know the nets. Compare runs, or add --weights NAME=FILE")
    if arguments.figure and (bare := [name for name, (one, *_) in groups.items() if one.results and not one.pictures]):
        raise UnmurkError(f"--figure needs pictures, and {', '.join(bare)} has only scores. Name a folder of images")

    methods = gather(groups, scoring)
    add_costs(methods, weights, arguments.device)
    table = summarise(methods, scoring.benchmark, arguments.decimals)
    show_table(arguments, table)
    if arguments.json:
        write_json(arguments.json, to_json(methods))
    if arguments.csv:
        write_csv(arguments.csv, to_rows(methods))
    _draw(arguments, methods, table)


def _draw(arguments: Namespace, methods: list[Method], table: Table) -> None:
    if arguments.figure or arguments.plot:
        from unmurk.evaluation.figures import choose_rows, draw_costs, draw_images

        if arguments.figure:
            draw_images(arguments.figure, methods, choose_rows(methods, arguments.images))
        if arguments.plot:
            draw_costs(arguments.plot, methods, arguments.cost)
    if arguments.html:
        from unmurk.evaluation.report.scores import write_report

        write_report(arguments.html, methods, table)
