"""`unmurk test`, which takes BasicSR's arguments."""

import argparse

from unmurk.cli.train import add_shared_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from unmurk.config.loading import load_options

    options = load_options(arguments.opt, arguments.force_yml)

    from unmurk.training.test import test

    test(options, arguments.launcher, [entry.partition("=")[0].replace(" ", "") for entry in arguments.force_yml])
