"""`unmurk train`, which takes BasicSR's arguments."""

import argparse
import multiprocessing
import sys

DEBUG_OPTIONS = ["logger:print_freq=1", "logger:save_checkpoint_freq=8", "val:val_freq=8"]


def add_override_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--force_yml",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="set options, as in train:optim_g:lr=2e-4; null drops one",
    )


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-opt", "--opt", required=True, metavar="FILE", help="an option file, or a packaged recipe's name"
    )
    add_override_option(parser)
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm"],
        help="what started the processes of a distributed run (torchrun is recognised without it)",
    )
    # torch.distributed.launch passes this beside the variable LOCAL_RANK, which is what is read.
    parser.add_argument("--local_rank", "--local-rank", help=argparse.SUPPRESS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    parser.add_argument("--auto_resume", action="store_true", help="go on from the run's newest state, if it has one")
    parser.add_argument(
        "--accept_changes", action="store_true", help="resume although options that change the result are different"
    )
    parser.add_argument("--debug", action="store_true", help="log every step and save every 8, as debug_<name>")


def run(arguments: argparse.Namespace) -> int:
    from unmurk.config.loading import load_options

    options = load_options(arguments.opt, arguments.force_yml + (DEBUG_OPTIONS if arguments.debug else []))
    if arguments.debug:
        options.name = f"debug_{options.name}"

    from unmurk.training.train import train

    fork_loader_workers()
    return train(options, arguments.launcher, arguments.auto_resume, arguments.accept_changes)


def fork_loader_workers() -> None:
    """Forked workers start at once, share memory, and take a plugin's dataset that cannot be pickled."""
    if sys.platform == "linux" and multiprocessing.get_start_method(allow_none=True) is None:
        multiprocessing.set_start_method("fork")
