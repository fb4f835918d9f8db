"""DFEB, the Dual-Branch Feature Extraction Block (section III-C1), and the global branches that it can take."""

import math
from functools import partial

from torch import Tensor, nn

from unmurk.layers import Conv3x3, run_blocks

from .afsm import AFSM, Scan2D
from .swin import SwinLayer
from .vss import VSSLayer


class DFEB(nn.Module):
    """Eq. 3 on (N, C, h, w): a CNN branch for local detail, plus a global branch with its skip."""

    def __init__(self, width: int, global_branch: nn.Module) -> None:
        super().__init__()
        self.local_branch = CNNBranch(width)
        self.global_branch = global_branch

    def forward(self, x: Tensor, checkpointing: bool = False) -> Tensor:
        return self.global_branch(x, checkpointing) + x + self.local_branch(x, checkpointing)


class CNNBranch(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(Conv3x3(width, width), nn.ReLU(), Conv3x3(width, width))

    def forward(self, x: Tensor, checkpointing: bool) -> Tensor:
        return run_blocks([self.body], x, checkpointing)


class MambaBranch(nn.Module):
    """VSS layers, then a 3×3 convolution. They scan the bands of `wavelet`, or the pixels if that is None."""

    def __init__(self, width: int, depth: int, wavelet: str | None, interleaved: bool = False) -> None:
        super().__init__()
        rank = math.ceil(width / 16)
        scans = [
            AFSM(2 * width, rank, wavelet, interleaved) if wavelet else Scan2D(2 * width, rank) for _ in range(depth)
        ]
        self.layers = nn.ModuleList(VSSLayer(width, scan) for scan in scans)
        self.tail = Conv3x3(width, width)

    def forward(self, x: Tensor, checkpointing: bool) -> Tensor:
        order = self.layers[0].ssm.scan.order(x)  # type: ignore[union-attr, operator]
        return self.tail(run_blocks([partial(layer, order=order) for layer in self.layers], x, checkpointing))


class TransformerBranch(nn.Module):
    """Swin layers, then a 3×3 convolution."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(SwinLayer(width, shifted=index % 2 == 1) for index in range(depth))
        self.tail = Conv3x3(width, width)

    def forward(self, x: Tensor, checkpointing: bool) -> Tensor:
        return self.tail(run_blocks(self.layers, x, checkpointing))
