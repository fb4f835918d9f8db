"""Layer normalisation of each pixel over its channels."""

from torch import Tensor

from unmurk.ops.backends import choose
from unmurk.ops.define import channels_to_last, channels_to_second, empty_like, fused_operator, require_channels

from . import reference

OFFERED = ("numba", "triton", "reference")
_fused = fused_operator(__name__, "channel_norm", "Tensor x, Tensor weight, Tensor bias, float eps", empty_like)


def channel_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    """Normalise (N, C, H, W) over C, then scale and shift by the (C,) `weight` and `bias`."""
    require_channels(x, weight.shape[0])
    backend = choose(x, OFFERED, "norm")
    if backend == "reference":
        return reference.channel_norm(x, weight, bias, eps)
    return channels_to_second(_fused(backend, channels_to_last(x), weight, bias, eps))
