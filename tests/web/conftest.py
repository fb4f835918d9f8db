import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from unmurk.images import write_image
from unmurk.weights import Weights, save_weights

PLUGIN = """
import os, pathlib, time
import torch
from unmurk import ARCHITECTURES

@ARCHITECTURES.register()
class PageTestNet(torch.nn.Module):
    '''Gives `white` - x. A slow one notes its process, and never ends.'''

    def __init__(self, slow=False):
        super().__init__()
        self.white, self.slow = torch.nn.Parameter(torch.ones(())), slow

    def forward(self, x):
        while self.slow:
            pathlib.Path(f"busy-{os.getpid()}").touch()
            time.sleep(0.05)
        return self.white - x
"""


@pytest.fixture(scope="session")
def serve(tmp_path_factory):
    """`with serve(*words) as server` runs the command, with the models invert, black and slow."""

    @contextmanager
    def run(*words, folder=None, models=("invert.safetensors", "black.safetensors", "slow.safetensors")):
        folder = folder or tmp_path_factory.mktemp("server")
        (folder / "net.py").write_text(PLUGIN)
        for name, white in (("invert", 1.0), ("black", 0.0), ("slow", 1.0)):
            weights = Weights({"type": "PageTestNet", "slow": name == "slow"}, {"white": torch.tensor(white)})
            save_weights(weights, folder / f"{name}.safetensors")
        command = [sys.executable, "-P", "-m", "unmurk", "serve", "--port", "0", "--plugin", "net.py", *words]
        command += [f"--model={name}" for name in models]
        environment = os.environ | {"TMPDIR": str(folder)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **pipes) as process:
            try:
                line = process.stdout.readline() or pytest.fail(process.stderr.read())
                yield SimpleNamespace(process=process, folder=folder, address=line.split()[1])
            finally:
                process.terminate()

    return run


@pytest.fixture(scope="module")
def server(serve):
    with serve() as running:
        yield running


@pytest.fixture
def photo(tmp_path):
    """`photo(name, level)` is a flat file of that grey."""

    def write(name="a.png", level=55, dtype=np.uint8):
        write_image(tmp_path / name, np.full((120, 160, 3), level, dtype))
        return tmp_path / name

    return write
