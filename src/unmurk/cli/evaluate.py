"""`unmurk evaluate`: `compare` for one method, or two, with files that hold the first one's results."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from unmurk.cli.compare import add_shared_arguments, scoring_of, show_table
from unmurk.errors import UnmurkError
from unmurk.evaluation.comparison import compare
from unmurk.evaluation.results import write_json
from unmurk.evaluation.summary import summarise
from unmurk.studies.gathering import gather
from unmurk.studies.sources import group_seeds, read_source

DECIMALS = 4


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("restored", type=Path, metavar="RESTORED", help="a folder of outputs, or a saved results JSON")
    parser.add_argument(
        "clean", type=Path, nargs="?", metavar="CLEAN", help="a folder of clean images, or an LMDB from `prepare`"
    )
    parser.add_argument(
        "--against", type=Path, action="append", default=[], metavar="OTHER", help="a second method's folder or JSON"
    )
    parser.add_argument("--name", help="of the method in tables (default: the folder's)")
    add_shared_arguments(parser)
    report = parser.add_argument_group("more in the page")
    report.add_argument("--views", type=Path, metavar="PHOTO", help="show what the net's modules see in this photo")
    report.add_argument("--model", metavar="NAME_OR_FILE", help="the net for --views")


def run(arguments: Namespace) -> None:
    if len(arguments.against) > 1:
        raise UnmurkError("--against takes one other method. `unmurk compare` takes any number")
    if bool(arguments.views) != bool(arguments.model) or (arguments.views and not arguments.html):
        raise UnmurkError("--views PHOTO and --model NAME_OR_FILE go together, and need --html FILE")
    scoring = scoring_of(arguments)
    sources = [read_source(arguments.restored, arguments.name), *map(read_source, arguments.against)]
    if arguments.clean and all(source.results for source in sources):
        raise UnmurkError(f"CLEAN needs a folder of images, but {arguments.restored} holds finished scores")
    for source in sources:
        source.recipe = None  # two seeds are two methods here
    views = None
    if arguments.views:
        from unmurk.evaluation.report.views import draw_views
        from unmurk.support.devices import usable_device

        views = draw_views(arguments.views, arguments.model, usable_device(arguments.device))

    methods = gather(group_seeds(sources), scoring)
    table = summarise(methods, scoring.benchmark, DECIMALS)
    show_table(arguments, table)
    results, *others = (method.results for method in methods)
    if arguments.json:
        content = results.to_json()
        if others:
            content["comparison"] = compare(results, others[0]).to_json() | {"results": others[0].to_json()}
        write_json(arguments.json, content)
    if arguments.csv:
        results.write_csv(arguments.csv, others)
    if arguments.html:
        from unmurk.evaluation.report.scores import write_report

        write_report(arguments.html, methods, table, views)
