"""The detail net: a small U-Net that starts at half size, and sees only its neighbourhood."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Residual(nn.Module):
    def __init__(self, width: int, batch_norm: bool) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(width) if batch_norm else nn.Identity()
        self.first, self.second = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(F.relu(self.norm(self.first(x))))


class DetailNet(nn.Module):
    """(N, `inputs`, H, W) to a correction (N, 3, H, W). H and W are multiples of `stride`.

    No output depends on a pixel more than `reach` away, so a piece with that margin comes out as in the whole image.
    """

    def __init__(self, inputs: int, widths: Sequence[int], batch_norm: bool) -> None:
        super().__init__()
        self.embed = nn.Conv2d(inputs, widths[0], 4, stride=2, padding=1)
        self.encoder = nn.ModuleList(Residual(width, batch_norm) for width in widths)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, stride=2) for a, b in pairwise(widths))
        self.decoder = nn.ModuleList(Residual(width, batch_norm) for width in widths[:-1])
        self.project = nn.Conv2d(widths[0], 12, 3, padding=1)
        for parameter in self.project.parameters():
            nn.init.zeros_(parameter)
        self.stride = 2 ** len(widths)
        # A residual block reaches two of its level's pixels, so the way down spans 4 strides, and the way up under 2.
        self.reach = 6 * self.stride

    def forward(self, x: Tensor) -> Tensor:
        x = self.encoder[0](self.embed(x.contiguous(memory_format=torch.channels_last)))
        skips = []
        for down, block in zip(self.down, self.encoder[1:], strict=True):
            skips.append(x)
            x = block(down(x))
        for up, block in zip(reversed(self.up), reversed(self.decoder), strict=True):
            x = block(up(x) + skips.pop())
        return F.pixel_shuffle(self.project(x).contiguous(), 2) / 8
