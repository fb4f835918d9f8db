"""FA-Mamba's matrix products over channels.

Where they can, they run as 1×1 convolutions, which on AMD processors are twice as fast as torch's matrix product.
"""

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

from unmurk.ops.backends import is_plain


def project_tokens(tokens: Tensor, weight: Tensor) -> Tensor:
    """`F.linear(tokens, weight)` on (N, L, C)."""
    return F.conv2d(tokens.unsqueeze(1).permute(0, 3, 1, 2), weight[:, :, None, None]).permute(0, 2, 3, 1).squeeze(1)


def correlate_channels(a: Tensor, b: Tensor) -> Tensor:
    """(N, C, C): the sum over pixels of each channel of `a` times each channel of `b`, both (N, C, H, W)."""
    if not _as_convolutions(a):
        return a.flatten(2) @ b.flatten(2).mT
    shape = (a.shape[1], b.shape[1], 1, 1)
    sums = [conv2d_weight(y, shape, x) for x, y in zip(a.split(1), b.split(1), strict=True)]
    return torch.stack(sums).flatten(2)


def mix_channels(matrices: Tensor, x: Tensor) -> Tensor:
    """Each pixel of (N, C, H, W) multiplied by its sample's matrix in (N, C, C)."""
    if not _as_convolutions(x):
        return (x.flatten(2).mT @ matrices.mT).mT.unflatten(2, x.shape[2:])  # in this order, it stays channels-last
    return torch.cat(
        [F.conv2d(one, matrix[:, :, None, None]) for one, matrix in zip(x.split(1), matrices, strict=True)]
    )


def _as_convolutions(x: Tensor) -> bool:
    plain = is_plain() or torch.compiler.is_compiling() or torch.is_autocast_enabled("cpu")
    return x.is_cpu and x.dtype == torch.float32 and not torch.is_grad_enabled() and not plain
