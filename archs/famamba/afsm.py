"""AFSM, the Adaptive Frequency Scanning Mechanism (section III-C2), and the 2D scan that it replaces."""

import math

import torch
from torch import Tensor, nn

from unmurk.ops.channel_products import project_tokens
from unmurk.ops.selective_scan import STATES, selective_scan
from unmurk.ops.wavelet import dwt, iwt

DIRECTIONS = 4
BANDS = 4


class Scan2D(nn.Module):
    """Eq. 2 along rows and along columns, forwards and backwards, summed: (N, D, H, W) to the same shape.

    Each direction has its own parameters. `rank` is the size of δ, from which a token's step Δ is projected.
    """

    def __init__(self, channels: int, rank: int) -> None:
        super().__init__()
        self.coefficient_weight = _uniform(DIRECTIONS * (rank + 2 * STATES), channels, bound=channels**-0.5)
        self.step_weight = _uniform(DIRECTIONS, rank, channels, bound=rank**-0.5)
        step = torch.empty(DIRECTIONS, channels).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.step_bias = nn.Parameter(step.expm1().log())  # the inverse of softplus
        self.log_rate = nn.Parameter(torch.arange(1.0, STATES + 1).log()[:, None].repeat(DIRECTIONS, 1, channels))
        self.skip = nn.Parameter(torch.ones(DIRECTIONS, channels))

    def order(self, x: Tensor) -> Tensor:
        """The tokens that each direction visits, (4, H·W), for an input of the size of `x`."""
        pixels = _grid(x.shape[2], x.shape[3], x.device)
        return _both_ways(pixels.flatten(), pixels.T.flatten())

    def forward(self, u: Tensor, order: Tensor) -> Tensor:
        return self.scan(u, order)

    def scan(self, x: Tensor, order: Tensor) -> Tensor:
        """Every D channels of a pixel of `x` are a token. Tokens are numbered as channels-last memory holds them."""
        batch, stacked, height, width = x.shape
        tokens = x.permute(0, 2, 3, 1).reshape(batch, -1, self.skip.shape[1])
        coefficients = project_tokens(tokens, self.coefficient_weight).unflatten(2, (DIRECTIONS, -1))
        A = -self.log_rate.exp()
        y = selective_scan(tokens, coefficients, self.step_weight, self.step_bias, A, self.skip, order)
        return y.reshape(batch, height, width, stacked).permute(0, 3, 1, 2)


class AFSM(Scan2D):
    """Scans the wavelet bands of (N, D, H, W) as one sequence, LL, LH, HL, HH, with the state carried across them.

    The first three bands go by rows and by columns; HH goes along its two families of diagonals. The bands follow one
    another end to end, or with `interleaved` take turns, a token each.
    """

    def __init__(self, channels: int, rank: int, wavelet: str = "haar", interleaved: bool = False) -> None:
        super().__init__(channels, rank)
        self.wavelet, self.interleaved = wavelet, interleaved

    def order(self, x: Tensor) -> Tensor:
        height, width = x.shape[2] // 2, x.shape[3] // 2
        pixels = _grid(height, width, x.device)
        i, j = torch.arange(height, device=x.device)[:, None], torch.arange(width, device=x.device)
        directions = []
        for along_axis, diagonal in ((pixels.flatten(), i + j), (pixels.T.flatten(), i - j)):
            along_diagonals = (diagonal * height + i).flatten().argsort()
            paths = (along_axis, along_axis, along_axis, along_diagonals)
            tokens = [path * BANDS + band for band, path in enumerate(paths)]
            directions.append(torch.stack(tokens, 1 if self.interleaved else 0).flatten())
        return _both_ways(*directions)

    def forward(self, u: Tensor, order: Tensor | None = None) -> Tensor:
        """H and W are even. Layers of one size can share their `order`, which takes a sort."""
        return iwt(self.scan(dwt(u, self.wavelet), self.order(u) if order is None else order), self.wavelet)


def _grid(height: int, width: int, device: torch.device) -> Tensor:
    return torch.arange(height * width, device=device).view(height, width)


def _both_ways(first: Tensor, second: Tensor) -> Tensor:
    return torch.stack([first, second, first.flip(0), second.flip(0)])


def _uniform(*shape: int, bound: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
