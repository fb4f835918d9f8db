"""Running a net on Apple's GPU (MPS), for as long as it proves able. torch lacks some operators there."""

import logging
from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn

from unmurk.architecture import run_padded
from unmurk.support.devices import first_line

TRIAL_SIDE = 64
TOLERANCE = 1e-3
"""A quarter of an 8-bit level."""


def apple_gpu() -> torch.device | None:
    return torch.device("mps") if torch.backends.mps.is_available() else None


class OnAppleGPU:
    """A net's pass from and to CPU tensors. The CPU takes over for good at a failure, or if a trial differs."""

    def __init__(self, net: nn.Module, on_cpu: Callable[[Tensor], Tensor], multiple: int, device: torch.device) -> None:
        self._net, self._on_cpu, self._multiple = net, on_cpu, multiple
        self._device: torch.device | None = device
        self._copy: nn.Module | None = None

    def __call__(self, image: Tensor) -> Tensor:
        if self._device:
            try:
                if self._copy is None:
                    self._copy, corner = deepcopy(self._net).to(self._device), image[..., :TRIAL_SIDE, :TRIAL_SIDE]
                    if not torch.allclose(self._on_gpu(corner), self._on_cpu(corner), TOLERANCE, TOLERANCE):
                        raise RuntimeError("its picture differs from the CPU's")
                return self._on_gpu(image)
            except Exception as error:  # NotImplementedError, TypeError for float64, RuntimeError for the rest
                logging.getLogger("basicsr").warning(f"The CPU takes over from Apple's GPU: {first_line(error)}")
                self._device = self._copy = None
        return self._on_cpu(image)

    def _on_gpu(self, image: Tensor) -> Tensor:
        return run_padded(self._copy, image.to(self._device), self._multiple).cpu()
