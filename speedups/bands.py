"""CPU inference in bands of rows, so that intermediate values stay in the cache and never exist at full size."""

from collections.abc import Callable

import torch
from torch import Tensor

from unmurk.ops.backends import is_traced
from unmurk.ops.define import channels_to_last, channels_to_second, empty_like

BAND_ELEMENTS = 2**19
"""Values in a band: 2 MB, so that a layer four times as wide still fits the processor's cache."""


def is_cpu_inference(x: Tensor) -> bool:
    return x.is_cpu and not (torch.is_grad_enabled() or is_traced())


def in_bands(compute: Callable[[slice], Tensor], like: Tensor, overwrite: bool = False) -> Tensor:
    """Join `compute(rows)` into a tensor shaped `like` (N, C, H, W). Outside CPU inference there is one band.

    `overwrite` allows the result to take the memory of `like`, of which each band must read only its own rows.
    """
    if not is_cpu_inference(like) or like.numel() <= 2 * BAND_ELEMENTS:
        return compute(slice(0, None))
    height = like.shape[2]
    step = max(1, BAND_ELEMENTS * height // like.numel())
    output = like if overwrite else channels_to_second(empty_like(channels_to_last(like)))
    for top in range(0, height, step):
        output[:, :, top : top + step] = compute(slice(top, top + step))
    return output
