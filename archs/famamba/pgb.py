"""PGB, the Prior-Guided Block (section III-C3), and the concatenation that replaces it in Setting 2."""

import torch
from torch import Tensor, nn

from unmurk.layers import depthwise3x3
from unmurk.ops.channel_products import correlate_channels, mix_channels
from unmurk.ops.wavelet import dwt, iwt

from .hfem import HIGH_BANDS

PRIOR_CHANNELS = 4 * HIGH_BANDS  # pixel-unshuffled to the size of the features' bands


class PGB(nn.Module):
    """Refines the high bands of (N, C, h, w) by channel attention, with keys from the prior (N, 36, h/2, w/2)."""

    def __init__(self, width: int, wavelet: str = "haar") -> None:
        super().__init__()
        self.wavelet = wavelet
        self.to_query = _projection(3 * width, 3 * width)
        self.to_key = _projection(PRIOR_CHANNELS, 3 * width)
        self.to_value = _projection(3 * width, 3 * width)
        self.temperature = nn.Parameter(torch.ones(1))

    def forward(self, x: Tensor, prior: Tensor) -> Tensor:
        low, high = dwt(x, self.wavelet).tensor_split([x.shape[1]], 1)
        cosines = correlate_channels(_unit_length(self.to_query(high)), _unit_length(self.to_key(prior)))
        attention = (self.temperature * cosines).softmax(-1)  # eq. 4, (N, 3C, 3C)
        residual = mix_channels(attention, self.to_value(high))
        return iwt(torch.cat([low, high + residual], 1), self.wavelet)  # eq. 5


class PriorConcatenation(nn.Module):
    """Replaces the high bands of (N, C, h, w) by a 1×1 convolution of them and the prior."""

    def __init__(self, width: int, wavelet: str = "haar") -> None:
        super().__init__()
        self.wavelet = wavelet
        self.reduce = nn.Conv2d(3 * width + PRIOR_CHANNELS, 3 * width, 1)

    def forward(self, x: Tensor, prior: Tensor) -> Tensor:
        low, high = dwt(x, self.wavelet).tensor_split([x.shape[1]], 1)
        return iwt(torch.cat([low, self.reduce(torch.cat([high, prior], 1))], 1), self.wavelet)


def _projection(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), depthwise3x3(outputs, bias=False))


def _unit_length(x: Tensor) -> Tensor:
    """Scale each channel of (N, C, h, w) to unit length. In half precision the sum would overflow."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * (wide * wide).sum((2, 3), keepdim=True).clamp(min=1e-24).rsqrt()).to(x.dtype)
