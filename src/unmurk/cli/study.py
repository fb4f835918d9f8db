"""`unmurk study`"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from unmurk.cli.train import add_override_option, fork_loader_workers
from unmurk.errors import UnmurkError

if TYPE_CHECKING:
    from unmurk.studies.plan import Study


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a study file, or a packaged one such as studies/freanet_table7")
    add_override_option(parser)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, metavar="N", help="runs at a time (default: one for each GPU, or core)")
    where.add_argument(
        "--slurm", nargs="?", const="", metavar="OPTIONS", help='submit an array, as in --slurm="--gpus=1 --time=2-0"'
    )
    where.add_argument(
        "--only", type=int, metavar="N", help="do just this run, counted from 0, as for another scheduler"
    )


def run(arguments: Namespace) -> int:
    from unmurk.studies.plan import read_study

    if arguments.jobs is not None and arguments.jobs < 1:
        raise UnmurkError("--jobs must be at least 1")
    study = read_study(arguments.file, arguments.force_yml)

    from unmurk.studies.running import command_for, run_here, submit, train_and_test

    if arguments.only is not None:
        if arguments.only not in range(len(study.runs)):
            raise UnmurkError(f"{study.file} has the runs 0 to {len(study.runs) - 1}")
        fork_loader_workers()
        return 0 if study.runs[arguments.only].is_finished() else train_and_test(study.runs[arguments.only])
    if waiting := [index for index, each in enumerate(study.runs) if not each.is_finished()]:
        command = command_for(study, arguments.plugin)
        if arguments.slurm is not None:
            submit(study, waiting, command, arguments.slurm)
            return 0
        if status := run_here(study, waiting, command, arguments.jobs):
            return status
    _write_tables(study)
    return 0


def _write_tables(study: "Study") -> None:
    """For each test set that all runs have."""
    from unmurk.evaluation.figures import draw_costs
    from unmurk.evaluation.methods import to_json, to_rows
    from unmurk.evaluation.results import write_csv, write_json, write_text
    from unmurk.evaluation.summary import summarise
    from unmurk.studies.gathering import Scoring, add_costs, gather, weights_of
    from unmurk.studies.sources import group_seeds, read_source

    shared = set.intersection(*({file.stem for file in each.results.glob("*.json")} for each in study.runs))
    if not shared:
        raise UnmurkError(f"The runs of {study.file} have no test set in common")
    for name in sorted(shared):
        groups = group_seeds([read_source(each.results / f"{name}.json", each.variant) for each in study.runs])
        methods = gather(groups, Scoring())
        add_costs(methods, weights_of(groups))
        table = summarise(methods)
        print(f"{name}\n{table.plain()}")
        write_text(study.folder / f"{name}.tex", table.latex())
        write_text(study.folder / f"{name}.md", table.markdown())
        write_json(study.folder / f"{name}.json", to_json(methods))
        write_csv(study.folder / f"{name}.csv", to_rows(methods))
        if any(method.cost for method in methods):
            draw_costs(study.folder / f"{name}.pdf", methods, "parameters")
    print(f"The tables are in {study.folder}")
