"""The depthwise strip convolutions of MDFE and MPA."""

from torch import nn


def horizontal_strips(channels: int, sizes: tuple[int, ...]) -> nn.ModuleList:
    return nn.ModuleList(nn.Conv2d(channels, channels, (1, k), padding=(0, k // 2), groups=channels) for k in sizes)


def vertical_strips(channels: int, sizes: tuple[int, ...]) -> nn.ModuleList:
    return nn.ModuleList(nn.Conv2d(channels, channels, (k, 1), padding=(k // 2, 0), groups=channels) for k in sizes)
