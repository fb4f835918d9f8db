"""Layers that architectures share."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from unmurk.ops.norm import reference
from unmurk.ops.recompute import checkpoint


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation of each pixel of (N, C, H, W) over its channels."""

    def forward(self, x: Tensor) -> Tensor:
        return reference.channel_norm(x, self.weight, self.bias, self.eps)


class Conv3x3(nn.Conv2d):
    """A 3×3 convolution that keeps the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)


def depthwise3x3(channels: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=bias)


def run_blocks(blocks: Iterable[Callable[[Tensor], Tensor]], x: Tensor, checkpointing: bool) -> Tensor:
    """Apply blocks in turn. With `checkpointing`, only their inputs are kept, and the backward pass reruns them."""
    for block in blocks:
        x = checkpoint(block, x, random=True) if checkpointing and torch.is_grad_enabled() else block(x)
    return x


@torch.no_grad()
def start_small(last: nn.Conv2d) -> nn.Conv2d:
    """For the layer that gives a net's correction, so that training starts near the identity, where the answer is.

    Not at zero: the contrastive loss divides by the distance between output and input.
    """
    last.weight.mul_(0.01)
    nn.init.zeros_(last.get_parameter("bias"))
    return last
