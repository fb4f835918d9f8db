"""Runs on several processes. With one process, each function here does the obvious nothing."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist

from unmurk.config.types import Distributed
from unmurk.errors import UnmurkError

_TORCHRUN_VARIABLES = ("RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")


@contextmanager
def joined(launcher: str | None, settings: Distributed, use_gpu: bool) -> Iterator[None]:
    """Join the other processes of the job, if `launcher` or torchrun's variables say that there are any."""
    if launcher == "slurm":
        os.environ.update(slurm_variables(settings.port))
    missing = [name for name in _TORCHRUN_VARIABLES if name not in os.environ]
    if launcher == "none" or (launcher is None and missing):
        yield
        return
    if missing:
        raise UnmurkError(f"--launcher pytorch needs torchrun to start it: {', '.join(missing)} not set")
    if use_gpu:
        # Slurm may show each task only its own GPU.
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", os.environ["RANK"])) % torch.cuda.device_count())
    # Tensors on the host always travel by Gloo, so that agreeing on a flag never waits for a GPU.
    backend = "cpu:gloo,cuda:nccl" if use_gpu and settings.backend == "nccl" and dist.is_nccl_available() else "gloo"
    try:
        dist.init_process_group(backend, timeout=timedelta(seconds=settings.timeout))
        yield
    except RuntimeError as error:
        if isinstance(error, dist.DistError) or "gloo" in str(error).lower():
            raise UnmurkError(f"Rank {os.environ['RANK']} lost the other ranks. See their logs. ({error})") from error
        raise
    dist.destroy_process_group()  # not after a failure, when it could wait for a rank that is gone


def slurm_variables(port: int) -> dict[str, str]:
    """The variables that torchrun would set, for a task that `srun` started."""
    environment = os.environ
    try:
        return {
            "RANK": environment["SLURM_PROCID"],
            "WORLD_SIZE": environment["SLURM_NTASKS"],
            "LOCAL_RANK": environment["SLURM_LOCALID"],
            "MASTER_PORT": environment.get("MASTER_PORT", str(port)),
            "MASTER_ADDR": environment.get("MASTER_ADDR")
            or _first_host(environment.get("SLURM_STEP_NODELIST") or environment["SLURM_NODELIST"]),
        }
    except KeyError as error:
        raise UnmurkError(f"--launcher slurm needs srun to start it: {error.args[0]} is not set") from error


def _first_host(nodes: str) -> str:
    try:
        return subprocess.check_output(["scontrol", "show", "hostnames", nodes], text=True).split()[0]
    except (OSError, subprocess.CalledProcessError) as error:
        raise UnmurkError(f"scontrol cannot list the nodes ({error}). Set MASTER_ADDR to the first one.") from error


def is_active() -> bool:
    return dist.is_available() and dist.is_initialized()


def rank() -> int:
    return dist.get_rank() if is_active() else 0


def world_size() -> int:
    return dist.get_world_size() if is_active() else 1


def sum_over_ranks(values: Tensor) -> Tensor:
    if is_active():
        dist.all_reduce(values)
    return values


def copy_from_first(values: Tensor) -> None:
    if is_active():
        dist.broadcast(values, 0)


def gather[Value](value: Value) -> list[Value]:
    """Every rank's value, on every rank."""
    values: list[Any] = [value] * world_size()
    if is_active():
        dist.all_gather_object(values, value)
    return values


def on_first[Value](job: Callable[[], Value]) -> Value:
    """Run `job` on rank 0 alone, and give every rank its result or its error."""
    outcome: list[Any] = [None]
    if rank() == 0:
        try:
            outcome = [job()]
        except UnmurkError as error:
            outcome = [error]
    if is_active():
        dist.broadcast_object_list(outcome)
    if isinstance(outcome[0], UnmurkError):
        raise outcome[0]
    return outcome[0]
