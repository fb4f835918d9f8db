"""`unmurk demo`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("demo"),
        metavar="OUT_DIR",
        help="each run makes a new folder in here (default: demo)",
    )
    parser.add_argument("--seed", type=int, default=0, help="of the haze and the training (default: 0)")
    parser.add_argument("--iterations", type=int, metavar="N", help="train for longer or shorter than usual")


def run(arguments: Namespace) -> int:
    from unmurk.cli.demo_job import run_demo

    return run_demo(arguments.output, arguments.seed, arguments.iterations)
