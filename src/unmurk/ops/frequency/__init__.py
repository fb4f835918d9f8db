"""FreANet's frequency branch: complex strip convolutions of the spectrum."""

from functools import partial

import torch
from torch import Tensor

from unmurk.ops.backends import choose
from unmurk.ops.define import channels_to_last, channels_to_second, empty_like, fused_operator, require_channels

from . import low_rank, reference
from .low_rank import TAPS

__all__ = ["OFFERED", "TAPS", "frequency_convolution"]

OFFERED = ("numba", "triton", "torch", "reference")
_FUSED_PASSES = (
    fused_operator(
        __name__,
        "project",
        "Tensor x, Tensor basis",
        lambda x, basis: basis.new_empty(x.shape[0], basis.shape[0], TAPS, x.shape[3]),
    ),
    fused_operator(
        __name__,
        "mix",
        "Tensor lines, Tensor matrix",
        lambda lines, matrix: lines.new_empty(*lines.shape[:2], matrix.shape[0], lines.shape[3]),
    ),
    fused_operator(__name__, "expand", "Tensor x, Tensor masks, Tensor lines, Tensor basis", empty_like),
)


def frequency_convolution(x: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """Re F⁻¹(down ⊛ across ⊛ F x) on (N, C, H, W), computed in float32 or better.

    `across` and `down` are (2, C, 21): the real and imaginary taps of depthwise 1×21 and 21×1 convolutions, which
    run over the unshifted spectrum with zero padding.
    """
    require_channels(x, across.shape[1])
    backend = choose(x, OFFERED, "frequency")
    precise = torch.promote_types(x.dtype, torch.float32)
    across, down = across.to(precise), down.to(precise)
    with torch.autocast("cpu" if x.is_meta else x.device.type, enabled=False):
        if backend == "reference":
            return reference.frequency_convolution(x.to(precise), across, down).to(x.dtype)
        if backend == "torch":
            output = low_rank.frequency_convolution(channels_to_last(x).to(precise), across, down, low_rank.Passes())
        else:
            passes = low_rank.Passes(*(partial(operator, backend) for operator in _FUSED_PASSES))
            # Triton's passes add into their output in turn, and in 16 bits, large terms would not cancel.
            values = x.to(precise) if backend == "triton" else x
            output = low_rank.frequency_convolution(channels_to_last(values), across, down, passes)
    return channels_to_second(output).to(x.dtype)
