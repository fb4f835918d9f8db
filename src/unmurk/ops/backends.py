"""Chooses which implementation of an operator runs.

reference   the equation in plain PyTorch: the oracle of the tests and the baseline of the benchmarks
torch       vectorised PyTorch, for export and for devices with no kernel
numba       fused CPU kernel
triton      fused GPU kernel
mamba_ssm   that package's CUDA kernel, for the selective scan
"""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from threading import Lock

import torch
from torch import Tensor

from unmurk.errors import UnmurkError, suggest

BACKENDS = ("reference", "torch", "numba", "triton", "mamba_ssm")
_INSTALLED = {name for name in ("numba", "triton", "mamba_ssm") if find_spec(name)}
_DEVICE_OF = {"numba": "cpu", "triton": "cuda", "mamba_ssm": "cuda"}

faults: dict[tuple[str, str, str], str | None] = {}
"""The outcome of each trial, by operator, back end and device. None is a pass."""

_trying = Lock()


def _checked(name: str | None) -> str | None:
    if name is not None and name not in BACKENDS:
        raise UnmurkError(f"Unknown back end '{name}'. {suggest(name, BACKENDS)}")
    if name in _DEVICE_OF and name not in _INSTALLED:
        raise UnmurkError(f"The back end '{name}' was asked for, but that package is not installed")
    return name


# Not thread-local: on a GPU, backward passes and checkpoint recomputation run on autograd's own threads.
_forced = _checked(os.environ.get("UNMURK_BACKEND") or None)


@contextmanager
def use_backend(name: str | None) -> Iterator[None]:
    """Force a back end on every operator that has it, as the variable UNMURK_BACKEND does. None chooses freely."""
    global _forced
    before, _forced = _forced, _checked(name)
    try:
        yield
    finally:
        _forced = before


@cache
def survive_forks() -> None:
    """OpenMP's threads do not survive a fork. In the child, torch would wait for them, and numba would abort."""

    def work_alone() -> None:
        torch.set_num_threads(1)
        if getattr(sys.modules.get("numba.np.ufunc.parallel"), "_is_initialized", False):
            _INSTALLED.discard("numba")

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=work_alone)


def is_plain() -> bool:
    """Whether nets should run in their plain form: reference operators, and nothing fused."""
    return _forced == "reference"


def is_on_trial() -> bool:
    return _trying.locked()


def is_traced() -> bool:
    return torch.compiler.is_compiling() or torch.compiler.is_exporting()


def choose(x: Tensor, offered: Sequence[str], operator: str = "") -> str:
    """The back end for input `x`, among those that an operator offers, best first and ending in "reference".

    One with GPU kernels gives its name in `trials.PROBLEMS`.
    """
    portable = "torch" if "torch" in offered else "reference"
    if _forced == "reference":
        return "reference"
    if _forced == "torch" or x.dtype == torch.float64 or torch.compiler.is_exporting():
        return portable
    if _forced and _forced in offered:
        if x.device.type != _DEVICE_OF[_forced] and not (_forced == "triton" and os.environ.get("TRITON_INTERPRET")):
            raise UnmurkError(f"The back end '{_forced}' was asked for, but it cannot run on {x.device.type}")
        return _forced
    for name in offered:
        if name in _INSTALLED and _DEVICE_OF[name] == x.device.type and _passes(operator, name, x.device):
            return name
    return portable


def _passes(operator: str, backend: str, device: torch.device) -> bool:
    """GPU kernels are built on the user's machine, for a card that they may never have met."""
    if backend == "numba":
        return True
    key = operator, backend, str(device)
    if key not in faults and not is_traced():
        # A new thread is outside the caller's autocast, inference mode and checkpointing.
        with _trying, ThreadPoolExecutor(1) as thread:
            faults[key] = thread.submit(import_module("unmurk.ops.trials").fault_of, operator, backend, device).result()
        if faults[key]:
            logging.getLogger("basicsr").warning(f"{operator} on {device} does without {backend}: {faults[key]}")
    return faults.get(key) is None


def try_all(device: torch.device) -> dict[str, str]:
    """Each operator's back end on `device`. Call it before `torch.compile`, in whose traces nothing can be tried."""
    sample, chosen = torch.empty(0, device=device), {}
    for module in iter_modules(import_module("unmurk.ops").__path__):
        if module.ispkg and (offered := getattr(import_module(f"unmurk.ops.{module.name}"), "OFFERED", None)):
            chosen[module.name] = choose(sample, offered, module.name)
    return chosen
