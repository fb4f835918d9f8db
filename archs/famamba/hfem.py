"""HFEM, the High-Frequency Enhancement Module (section III-C3)."""

import torch
from torch import Tensor, nn

from unmurk.layers import Conv3x3

HIGH_BANDS = 9  # LH, HL and HH of an RGB image


class HFEM(nn.Module):
    """A three-level U-Net that refines the input's high bands into the prior: (N, 9, h, w) to the same shape."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(
            [_stage(HIGH_BANDS, width), _stage(width, 2 * width, stride=2), _stage(2 * width, 4 * width, stride=2)]
        )
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * c, c, 2, stride=2) for c in (2 * width, width))
        self.decoders = nn.ModuleList(_stage(2 * c, c) for c in (2 * width, width))
        self.tail = Conv3x3(width, HIGH_BANDS)

    def forward(self, high_bands: Tensor) -> Tensor:
        levels = [high_bands]
        for encoder in self.encoders:
            levels.append(encoder(levels[-1]))
        x = levels.pop()
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            x = decoder(torch.cat([up(x), levels.pop()], 1))
        return high_bands + self.tail(x)


def _stage(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.ReLU(), Conv3x3(outputs, outputs), nn.ReLU()
    )
