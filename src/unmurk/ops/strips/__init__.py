"""Sums of depthwise strip convolutions (SegNeXt: Guo et al., NeurIPS 2022)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from unmurk.ops.backends import choose
from unmurk.ops.define import channels_to_last, channels_to_second, empty_like, fused_operator, require_channels

from . import reference

OFFERED = ("numba", "triton", "reference")
_fused = fused_operator(__name__, "strip_convolutions", "Tensor x, Tensor across, Tensor down, int[] sizes", empty_like)


def strip_convolutions(x: Tensor, across: Sequence[Any], down: Sequence[Any]) -> Tensor:
    """Σᵢ downᵢ(acrossᵢ(x)) on (N, C, H, W).

    `across` and `down` are depthwise 1×k and k×1 `nn.Conv2d` with odd k, a bias and zero "same" padding.
    """
    require_channels(x, across[0].in_channels)
    backend = choose(x, OFFERED, "strips")
    if backend == "reference":
        return reference.strip_convolutions(x, across, down)
    sizes = [convolution.kernel_size[1] for convolution in across]
    return channels_to_second(_fused(backend, channels_to_last(x), _packed(across), _packed(down), sizes))


def _packed(convolutions: Sequence[Any]) -> Tensor:
    """(Σ(k + 1), C): each branch's taps, then its bias."""
    return torch.cat([part for conv in convolutions for part in (conv.weight.flatten(1).T, conv.bias[None])]).float()
