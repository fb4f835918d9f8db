"""The `unmurk` command.

A subcommand is a module with `add_arguments(parser)` and `run(arguments) -> int | None`. Only the chosen one is
imported, and it imports torch inside `run`, so that help is instant.
"""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from unmurk import __version__
from unmurk.discovery import load_plugins
from unmurk.errors import UnmurkError
from unmurk.support.process import tune_process

COMMANDS = {
    "demo": ("unmurk.cli.demo", "train a small dehazer and show the result, with no download"),
    "restore": ("unmurk.cli.restore", "restore photos, folders or video"),
    "prepare": ("unmurk.data.prepare_lmdb", "turn a benchmark download or paired folders into LMDBs"),
    "synth": ("unmurk.data.synth", "make degraded copies of clean photos"),
    "train": ("unmurk.cli.train", "train from an option file"),
    "test": ("unmurk.cli.test", "score weights on the test sets of an option file"),
    "evaluate": ("unmurk.cli.evaluate", "score a folder of restored images"),
    "compare": ("unmurk.cli.compare", "put methods side by side in a table, a figure or a page"),
    "study": ("unmurk.cli.study", "train variants of a recipe with several seeds, and compare them"),
    "downstream": ("unmurk.cli.downstream", "measure how restoring helps detection and segmentation"),
    "export": ("unmurk.cli.export", "write weights as ONNX or as a BasicSR .pth"),
    "pack": ("unmurk.cli.pack", "put weights and their card into a folder, to share"),
    "serve": ("unmurk.cli.serve", "restore photos in a local web page"),
    "info": ("unmurk.cli.info", "show a net's size and cost, the back ends and the environment"),
    "check": ("unmurk.cli.check", "check that a plugin keeps its contract"),
    "bench": ("unmurk.cli.bench", "measure speed and memory on this machine"),
    "install-basicsr": (
        "unmurk.cli.install_basicsr",
        "install BasicSR, which training needs",
    ),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="unmurk", description="Restore hazy, blurred, dark and snowy photos.")
    parser.add_argument("--version", action="version", version=f"unmurk {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    try:
        load_plugins(_plugins_named_in(words))  # before the command lists what is registered among its choices
        for name, (module, summary) in COMMANDS.items():
            subparser = subparsers.add_parser(
                name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
            )
            if words[:1] == [name]:
                import_module(module).add_arguments(subparser)
                _add_plugin_option(subparser)
        arguments = parser.parse_args(words)
        tune_process()
        status = import_module(COMMANDS[arguments.command][0]).run(arguments) or 0
        sys.stdout.flush()
        return status
    except UnmurkError as error:
        print(f"unmurk: error: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # a reader such as `head` has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would fail to flush it at exit
        return 141
    except KeyboardInterrupt:
        print("unmurk: interrupted", file=sys.stderr)
        return 130


def _add_plugin_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin", action="append", default=[], metavar="PATH", help="a plugin file or folder to load; repeatable"
    )


def _plugins_named_in(words: Sequence[str]) -> list[str]:
    parser = argparse.ArgumentParser(prog="unmurk", add_help=False, allow_abbrev=False)
    _add_plugin_option(parser)
    return parser.parse_known_args(words)[0].plugin
