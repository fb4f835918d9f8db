"""`unmurk install-basicsr`: pip cannot build BasicSR unaided, so it is no ordinary dependency."""

import os
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from unmurk.errors import UnmurkError

VERSION = "1.4.2"

# BasicSR ships as source, and its setup.py reads its version through `exec` and `locals()`, which stopped working in
# Python 3.13. This start-up file, seen only by that build, gives that one call its answer.
BUILD_REPAIR = f"""
import builtins, sys

def repaired_locals():
    frame = sys._getframe(1)
    version = {{"__version__": "{VERSION}"}} if frame.f_code.co_name == "get_version" else {{}}
    return {{**version, **frame.f_locals}}

builtins.locals = repaired_locals
"""


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(arguments: Namespace) -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "sitecustomize.py").write_text(BUILD_REPAIR, encoding="utf-8")
        # An isolated build would download a second copy of torch, which it never uses.
        _pip_install("--no-deps", "--no-build-isolation", PYTHONPATH=folder)
    _pip_install()  # now what it depends on


def _pip_install(*flags: str, **variables: str) -> None:
    command = [sys.executable, "-m", "pip", "install", *flags, f"basicsr=={VERSION}"]
    if subprocess.call(command, env=os.environ | variables):
        raise UnmurkError("pip could not install BasicSR. Its reason is above")
