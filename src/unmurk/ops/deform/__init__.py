"""DCNv3's sampling (InternImage: Wang et al., CVPR 2023)."""

from torch import Tensor

from unmurk.ops.backends import choose
from unmurk.ops.define import channels_to_last, channels_to_second, fused_operator

from . import reference
from .reference import TAPS

__all__ = ["OFFERED", "TAPS", "deform_sample"]

OFFERED = ("numba", "triton", "reference")
_fused = fused_operator(
    __name__,
    "deform_sample",
    "Tensor values, Tensor fields, SymInt first_row",
    lambda values, fields, first_row: values.new_empty(*fields.shape[:3], values.shape[3]),
)


def deform_sample(values: Tensor, fields: Tensor, first_row: int = 0) -> Tensor:
    """For each pixel and group of channels, a softmax-weighted sum of nine shifted bilinear samples, zero outside.

    values: (N, C, H, W).
    fields: (N, 3·G·9, rows, W), for the output rows from `first_row` on. Its thirds are the shifts to the right and
        downwards, in pixels, and the logits. Each runs over G groups, then over the 3×3 taps row by row.
    Returns (N, C, rows, W).
    """
    groups, remainder = divmod(fields.shape[1], 3 * TAPS)
    if remainder or values.shape[1] % groups or fields.shape[::3] != values.shape[::3]:
        raise ValueError(f"Fields of shape {tuple(fields.shape)} do not fit values of shape {tuple(values.shape)}")
    backend = choose(values, OFFERED, "deform")
    if backend == "reference":
        return reference.deform_sample(values, fields, first_row)
    return channels_to_second(_fused(backend, channels_to_last(values), channels_to_last(fields), first_row))
