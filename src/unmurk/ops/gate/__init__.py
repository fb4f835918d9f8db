"""MPA's gate."""

from torch import Tensor

from unmurk.ops.backends import choose
from unmurk.ops.define import channels_to_last, channels_to_second, empty_like, fused_operator

from . import reference

OFFERED = ("numba", "triton", "reference")
_fused = fused_operator(__name__, "tanh_gate", "Tensor x, Tensor logits", empty_like)


def tanh_gate(x: Tensor, logits: Tensor) -> Tensor:
    """x ⊙ tanh(logits), both (N, C, H, W)."""
    backend = choose(x, OFFERED, "gate")
    if backend == "reference":
        return reference.tanh_gate(x, logits)
    return channels_to_second(_fused(backend, channels_to_last(x), channels_to_last(logits.expand_as(x))))
