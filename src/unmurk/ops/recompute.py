"""Saving memory in training by computing values again in the backward pass."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from unmurk.ops.backends import is_traced


def checkpoint(function: Callable[..., Tensor], *inputs: Tensor, random: bool) -> Tensor:
    from torch.utils import checkpoint  # slow to import, and inference does without it

    return checkpoint.checkpoint(function, *inputs, use_reentrant=False, preserve_rng_state=random)


def feed_recomputed(layer: nn.Module, cheap: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """`layer(cheap(*inputs))`, where the backward pass recomputes `cheap` instead of keeping its output.

    A convolution is not rerun: recomputation stops once its input is there.
    """
    if not torch.is_grad_enabled() or is_traced():
        return layer(cheap(*inputs))
    return checkpoint(lambda *tensors: layer(cheap(*tensors)), *inputs, random=False)
