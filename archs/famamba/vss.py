"""The VSS layer, from MambaIR: the unit of DFEB's Mamba branch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.layers import ChannelNorm, Conv3x3, depthwise3x3
from unmurk.pooling import spatial_mean

from .afsm import Scan2D


class VSSLayer(nn.Module):
    """x ← s₁x + SSM(LN x), then x ← s₂x + CAB(LN x), on (N, C, h, w). `scan` takes 2C channels."""

    def __init__(self, width: int, scan: Scan2D) -> None:
        super().__init__()
        self.ssm_norm = ChannelNorm(width)
        self.ssm = SSM(width, scan)
        self.ssm_skip = nn.Parameter(torch.ones(width))
        self.cab_norm = ChannelNorm(width)
        self.cab = CAB(width)
        self.cab_skip = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor, order: Tensor) -> Tensor:
        x = torch.addcmul(self.ssm(self.ssm_norm(x), order), x, self.ssm_skip[:, None, None])
        return torch.addcmul(self.cab(self.cab_norm(x)), x, self.cab_skip[:, None, None])


class SSM(nn.Module):
    """The gated state-space module: project to u and z, scan SiLU(DW u), and project LN(y) ⊙ SiLU(z) back."""

    def __init__(self, width: int, scan: Scan2D) -> None:
        super().__init__()
        self.to_u = nn.Conv2d(width, 2 * width, 1, bias=False)
        self.to_z = nn.Conv2d(width, 2 * width, 1, bias=False)
        self.depthwise = depthwise3x3(2 * width, bias=True)
        self.scan = scan
        self.norm = ChannelNorm(2 * width)
        self.project = nn.Conv2d(2 * width, width, 1, bias=False)

    def forward(self, x: Tensor, order: Tensor) -> Tensor:
        y = self.scan(F.silu(self.depthwise(self.to_u(x))), order)
        return self.project(self.norm(y) * F.silu(self.to_z(x)))


class CAB(nn.Module):
    """The channel attention block: a 3×3 bottleneck, then a squeeze-and-excite gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = max(width // 30, 4)  # at small widths, a single unit's ReLU could be dead from the start
        self.body = nn.Sequential(Conv3x3(width, width // 3), nn.GELU(), Conv3x3(width // 3, width))
        self.gate = nn.Sequential(nn.Conv2d(width, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, width, 1), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        x = self.body(x)
        return x * self.gate(spatial_mean(x))
