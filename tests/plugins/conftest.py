import os
import subprocess
import sys
from textwrap import dedent

import pytest

from unmurk import discovery


@pytest.fixture(autouse=True)
def forget_plugins(tmp_path, monkeypatch):
    """Run in an empty folder, and take back whatever the test registers."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    discovery.load_installed()
    before = len(discovery.journal)
    yield
    discovery.roll_back(before)
    discovery.broken.clear()
    discovery.loaded_paths.clear()
    discovery.load_installed.cache_clear()


@pytest.fixture
def write(tmp_path):
    """Write a file under the working directory, with the usual imports first if it is Python."""

    def write(name, text, head="import unmurk\n"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text((head if path.suffix == ".py" else "") + dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def python():
    """Run a fresh interpreter, for what depends on the order of imports."""

    def python(*words, **variables):
        command = [sys.executable, *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables, timeout=600)
        assert done.returncode == 0, done.stderr
        return done

    return python
