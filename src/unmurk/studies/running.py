"""Runs a study's unfinished runs: side by side on this machine, or as a Slurm array."""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil
import torch

from unmurk.errors import UnmurkError
from unmurk.studies.plan import Run, Study
from unmurk.support.devices import cuda_works
from unmurk.support.files import write_atomically
from unmurk.training.signals import StopRequest

BYTES_A_JOB = 4 * 2**30
"""What the default number of jobs leaves each on a CPU."""


def train_and_test(run: Run) -> int:
    from unmurk.training.test import test
    from unmurk.training.train import train

    if status := train(run.options.model_copy(deep=True), None, auto_resume=True, accept_changes=False):
        return status
    test(run.options, None)
    write_atomically(run.stamp, run.digest().encode())
    return 0


def command_for(study: Study, plugins: Sequence[str]) -> list[str]:
    options = [*(f"--force_yml={each}" for each in study.overrides), *(f"--plugin={each}" for each in plugins)]
    return [sys.executable, "-P", "-m", "unmurk", "study", str(study.file.resolve()), *options]


def _places(jobs: int | None, runs: int) -> list[dict[str, str]]:
    """The environment of each job: its share of the cores, and its GPU."""
    cores = torch.get_num_threads()
    gpus = [str(index) for index in range(torch.cuda.device_count() if cuda_works() else 0)]
    gpus = gpus and os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(gpus)).split(",")
    jobs = min(runs, jobs or len(gpus) or max(1, min(cores, psutil.virtual_memory().available // BYTES_A_JOB)))
    threads = {"OMP_NUM_THREADS": str(max(1, cores // jobs))}
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[job % len(gpus)]} if gpus else {}) for job in range(jobs)]


def run_here(study: Study, waiting: list[int], command: list[str], jobs: int | None) -> int:
    """Return the exit status. A run that fails does not stop the others, and a signal lets each save."""
    free, total = _places(jobs, len(waiting)), len(waiting)
    print(
        f"{total} of {len(study.runs)} runs to go, {len(free)} at a time. Logs are in {study.folder}", file=sys.stderr
    )
    study.folder.mkdir(parents=True, exist_ok=True)
    running: dict[subprocess.Popen[bytes], tuple[Path, dict[str, str]]] = {}
    failed: list[Path] = []
    with StopRequest() as stop:
        while (waiting or running) and not stop.number:
            while waiting and free:
                index, place = waiting.pop(0), free.pop()
                log = study.folder / f"{study.runs[index].options.name}.log"
                with log.open("ab") as file:
                    words = [*command, "--only", str(index)]
                    running[subprocess.Popen(words, stdout=file, stderr=file, env=os.environ | place)] = log, place
            time.sleep(0.1)
            for process in [each for each in running if each.poll() is not None and not stop.number]:
                log, place = running.pop(process)
                free.append(place)
                failed += [log] if process.returncode else []
                outcome = "failed" if process.returncode else "is done"
                print(f"{total - len(waiting) - len(running)}/{total}: {log.stem} {outcome}", file=sys.stderr)
        for process in running:
            process.send_signal(signal.SIGTERM)
        for process in running:
            process.wait()
    if stop.number:
        print("Stopped. The same command goes on from here", file=sys.stderr)
        return 128 + stop.number
    if failed:
        ending = "\n".join(failed[0].read_text(errors="replace").strip().splitlines()[-3:])
        raise UnmurkError(
            f"{len(failed)} of {total} runs failed. The same command tries them again. {failed[0]} ends:\n{ending}"
        )
    return 0


def submit(study: Study, waiting: Sequence[int], command: list[str], options: str) -> None:
    """One job for each run, and one for the tables, which starts when all have succeeded."""
    study.folder.mkdir(parents=True, exist_ok=True)
    logs = f"{str(study.folder).replace('%', '%%')}/slurm-%j.log"
    shared = ["--parsable", f"--job-name={study.file.stem}", f"--output={logs}", *shlex.split(options)]

    def sbatch(*words: str) -> str:
        try:
            done = subprocess.run(["sbatch", *shared, *words], capture_output=True, text=True)
        except OSError as error:
            raise UnmurkError(f"Cannot run Slurm's sbatch: {error.strerror}") from error
        if done.returncode:
            raise UnmurkError(f"sbatch refused the study: {done.stderr.strip()}")
        return done.stdout.strip().partition(";")[0]

    line = f"exec {shlex.join(command)}"
    array = sbatch(f"--array={','.join(map(str, waiting))}", f'--wrap={line} --only "$SLURM_ARRAY_TASK_ID"')
    tables = sbatch(f"--dependency=afterok:{array}", "--kill-on-invalid-dep=yes", f"--wrap={line}")
    print(f"Submitted {len(waiting)} runs as job {array}. Job {tables} will write the tables to {study.folder}")
