import multiprocessing
import os
import runpy
import signal
import socket
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch

from unmurk.cli import main
from unmurk.images import write_image

HERE = Path(__file__).parent

OPTIONS = f"""
name: run
plugins: ['{HERE / "tiny.py"}']
datasets:
  train: {{type: TrainerTestSet, batch_size_per_gpu: 3, num_worker_per_gpu: 0}}
  val: {{type: TrainerTestSet, images: 3}}
network_g: {{type: TrainerTestNet}}
train:
  total_iter: 12
  warmup_iter: 3
  ema_decay: 0.9
  optim_g: {{type: Adam, lr: 1e-2}}
  scheduler: {{type: MultiStepLR, milestones: [6], gamma: 0.5}}
  pixel_opt: {{type: TrainerTestLoss}}
logger: {{print_freq: 1, save_checkpoint_freq: 4, use_tb_logger: false}}
"""


class Project:
    """A working directory with an option file, and ways to run it and to read what came out."""

    def __init__(self, folder, capsys):
        self.folder, self._capsys, self.log = folder, capsys, ""
        (folder / "options.yml").write_text(OPTIONS)

    @staticmethod
    def arguments(command, *words, file="options.yml"):
        """Words with `=` are overrides, and the rest are flags."""
        overrides = [word for word in words if "=" in word]
        flags = [word for word in words if "=" not in word]
        return [command, "-opt", file, *flags, *(["--force_yml", *overrides] if overrides else [])]

    def run(self, command, *words, file="options.yml", status=0):
        self._capsys.readouterr()
        returned = main(self.arguments(command, *words, file=file))
        self.log = self._capsys.readouterr().err
        assert returned == status, self.log
        return self.log

    def train(self, *words, **keywords):
        return self.run("train", *words, **keywords)

    def state(self, name="run", iteration=12):
        return torch.load(self.folder / f"experiments/{name}/training_states/{iteration}.state", weights_only=True)

    def files(self, inner, name="run"):
        return sorted(path.name for path in (self.folder / "experiments" / name / inner).iterdir())

    def assert_same(self, name, other, iteration=12, tolerance=0.0):
        """Weights, their average, batch statistics and the optimiser's moments."""
        first, second = (self.state(each, iteration)["model"] for each in (name, other))
        for pick in (lambda model: model["networks"], lambda model: [each["state"] for each in model["optimizers"]]):
            torch.testing.assert_close(pick(first), pick(second), rtol=tolerance, atol=tolerance)


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # The picture and the environment report take longer than these runs. One test has the real ones.
    monkeypatch.setattr("unmurk.training.reporter.draw_curves", lambda *_: None)
    monkeypatch.setattr("unmurk.training.folder.describe_environment", dict)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as in the children that are compared with this process
    yield Project(tmp_path, capsys)
    torch.set_num_threads(threads)


@pytest.fixture
def start(project):
    """`start("--auto_resume", RANK="0")` trains in a child, forked from a server that has done the imports once."""
    context = multiprocessing.get_context("forkserver")
    children = []

    def start(*words, command="train", **variables):
        log = project.folder / f"child-{len(children)}.log"
        job = (project.folder, log, project.arguments(command, *words), variables)
        child = context.Process(target=runpy.run_path, args=(str(HERE / "job.py"), {"JOB": job}))
        child.start()
        children.append(child)

        def finish():
            child.join(600)
            return child.exitcode, log.read_text()

        child.finish = finish
        return child

    yield start
    for child in children:
        if child.is_alive():
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)


@pytest.fixture
def rendezvous():
    """The variables that every rank of a job on this machine shares."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}


@pytest.fixture
def write_pairs(project):
    """Folders `<name>/lq` and `<name>/gt` of smooth pictures, the degraded ones paler and `scale` times smaller."""

    def write(name, count=4, height=24, width=28, scale=1, dtype=np.uint8):
        rng, white = np.random.default_rng(count), np.iinfo(dtype).max
        for index in range(count):
            small = rng.random((height // 2 + 1, width // 2 + 1, 3)).repeat(2, 0).repeat(2, 1)[:height, :width]
            clean = small.repeat(scale, 0).repeat(scale, 1)
            write_image(project.folder / name / "gt" / f"{index}.png", (clean * white).astype(dtype))
            write_image(project.folder / name / "lq" / f"{index}.png", ((small * 0.7 + 0.2) * white).astype(dtype))
        return f"dataroot_lq: {name}/lq, dataroot_gt: {name}/gt"

    return write
