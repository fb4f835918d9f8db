"""Defining and launching numba kernels on torch tensors."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache, wraps
from pathlib import Path
from threading import Lock
from typing import Any

import numba
import numpy as np
import torch
from numba.core import event
from numpy.typing import NDArray
from torch import Tensor

Array = NDArray[Any]

signed: Callable[[int], int] = np.int64  # type: ignore[assignment]
"""For the index of a `prange`, which is unsigned: in arithmetic with a signed number it would become a float."""

# On macOS, numba's OpenMP beside torch's can crash. Its own pool of threads is safe, but takes one launch at a time.
_config: Any = numba.config
if sys.platform == "darwin" and _config.THREADING_LAYER == "default":
    _config.THREADING_LAYER = "workqueue"
_turn = Lock() if _config.THREADING_LAYER == "workqueue" else nullcontext()


class _Notice(event.Listener):
    """Compiling takes a minute or two, in which the process would seem to hang. Loading from the cache is no event."""

    given = False

    def on_start(self, event: event.Event) -> None:
        if not _Notice.given:
            _Notice.given = True
            print(
                "unmurk: compiling CPU kernels, for up to two minutes. They are then kept on disk",
                file=sys.stderr,
                flush=True,
            )

    def on_end(self, event: event.Event) -> None:
        pass


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function with `numba.prange` loops, cached on disk, to run on torch's number of threads.

    Tensors arrive as flat arrays in logical order, so they must be contiguous: pass channels-last images as
    `x.permute(0, 2, 3, 1)`. Sums must repeat exactly for a given thread count, so tasks never share one.
    """
    function.__qualname__ += f"_{_digest_of_helpers(Path(function.__code__.co_filename).parent)}"
    compiled = numba.njit(function, parallel=True, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # no folder can be written, as in many containers
        compiled.enable_caching()

    @wraps(function)
    def launch(*arguments: Any) -> Any:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, _config.NUMBA_NUM_THREADS))
        if torch.get_num_threads() != threads:  # numba's first launch resets the OpenMP pool that it shares with torch
            torch.set_num_threads(threads)
        with _turn, event.install_listener("numba:compile", _Notice()):
            return compiled(*[_flat(argument) if isinstance(argument, Tensor) else argument for argument in arguments])

    return launch


@cache
def _digest_of_helpers(folder: Path) -> str:
    """For a kernel's name in the cache: numba notices a change in its own file, but not in those that it calls."""
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("simd*.py")})
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _flat(tensor: Tensor) -> Array:
    if not tensor.is_contiguous():
        raise ValueError(f"A kernel got a tensor of shape {tensor.shape} with strides {tensor.stride()}")
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True).ravel()
