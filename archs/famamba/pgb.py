"""PGB, the Prior-Guided Block (section III-C3), and the concatenation that replaces it in Setting 2."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.layers import depthwise3x3
from unmurk.ops.channel_products import correlate_channels, mix_channels
from unmurk.ops.wavelet import dwt, iwt

from .hfem import HIGH_BANDS

PRIOR_CHANNELS = 4 * HIGH_BANDS  # pixel-unshuffled to the size of the features' bands
SHIFTS = (0, 0), (0, 1), (1, 0), (1, 1)


class PGB(nn.Module):
    """Refines the high bands of (N, C, h, w) by channel attention, with keys from the prior (N, 9, h, w).

    The bands are h/2 × w/2. With `undecimated` they are those of all four shifts of the grid, and stay h × w.
    """

    def __init__(self, width: int, wavelet: str = "haar", undecimated: bool = False, temperature: float = 1) -> None:
        super().__init__()
        self.wavelet, self.undecimated = wavelet, undecimated
        self.to_query = _projection(3 * width, 3 * width)
        self.to_key = _projection(HIGH_BANDS if undecimated else PRIOR_CHANNELS, 3 * width)
        self.to_value = _projection(3 * width, 3 * width)
        self.temperature = nn.Parameter(torch.full((1,), float(temperature)))

    def forward(self, x: Tensor, prior: Tensor) -> Tensor:
        split, join = (_undecimated_dwt, _undecimated_iwt) if self.undecimated else (dwt, iwt)
        low, high = split(x, self.wavelet).tensor_split([x.shape[1]], 1)
        keys = self.to_key(prior if self.undecimated else F.pixel_unshuffle(prior, 2))
        cosines = correlate_channels(_unit_length(self.to_query(high)), _unit_length(keys))
        attention = (self.temperature * cosines).softmax(-1)  # eq. 4, (N, 3C, 3C)
        residual = mix_channels(attention, self.to_value(high))
        return join(torch.cat([low, high + residual], 1), self.wavelet)  # eq. 5


class PriorConcatenation(nn.Module):
    """Replaces the high bands of (N, C, h, w) by a 1×1 convolution of them and the prior."""

    def __init__(self, width: int, wavelet: str = "haar") -> None:
        super().__init__()
        self.wavelet = wavelet
        self.reduce = nn.Conv2d(3 * width + PRIOR_CHANNELS, 3 * width, 1)

    def forward(self, x: Tensor, prior: Tensor) -> Tensor:
        low, high = dwt(x, self.wavelet).tensor_split([x.shape[1]], 1)
        return iwt(torch.cat([low, self.reduce(torch.cat([high, F.pixel_unshuffle(prior, 2)], 1))], 1), self.wavelet)


def _undecimated_dwt(x: Tensor, wavelet: str) -> Tensor:
    shifted = [dwt(x.roll((-down, -across), (2, 3)), wavelet) for down, across in SHIFTS]
    return F.pixel_shuffle(torch.stack(shifted, 2).flatten(1, 2), 2)


def _undecimated_iwt(bands: Tensor, wavelet: str) -> Tensor:
    shifted = [iwt(bands[:, :, down::2, across::2], wavelet).roll((down, across), (2, 3)) for down, across in SHIFTS]
    return torch.stack(shifted).mean(0)


def _projection(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), depthwise3x3(outputs, bias=False))


def _unit_length(x: Tensor) -> Tensor:
    """Scale each channel of (N, C, h, w) to unit length. In half precision the sum would overflow."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * (wide * wide).sum((2, 3), keepdim=True).clamp(min=1e-24).rsqrt()).to(x.dtype)
