"""The Swin layer that takes the VSS layer's place in case 1 of Table V."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.layers import ChannelNorm

WINDOW = 8
HEADS = 6


class SwinLayer(nn.Module):
    """x ← x + attention(LN x) within 8×8 windows, then x ← x + MLP(LN x), on (N, C, h, w) of any size.

    A shifted layer moves the windows by half their side. Windows that overhang the frame attend to what is inside it.
    """

    def __init__(self, width: int, shifted: bool) -> None:
        super().__init__()
        self.shift = WINDOW // 2 if shifted else 0
        self.attention_norm = ChannelNorm(width)
        self.to_qkv = nn.Conv2d(width, 3 * width, 1)
        self.position_bias = nn.Parameter(0.02 * torch.randn(HEADS, (2 * WINDOW - 1) ** 2))
        self.project = nn.Conv2d(width, width, 1)
        self.mlp = nn.Sequential(
            ChannelNorm(width), nn.Conv2d(width, 4 * width, 1), nn.GELU(), nn.Conv2d(4 * width, width, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.project(self._attend(self.to_qkv(self.attention_norm(x))))
        return x + self.mlp(x)

    def _attend(self, qkv: Tensor) -> Tensor:
        batch, _, height, width = qkv.shape
        rows, columns = ((size + self.shift + WINDOW - 1) // WINDOW for size in (height, width))
        margins = (self.shift, columns * WINDOW - width - self.shift, self.shift, rows * WINDOW - height - self.shift)

        def windows(x: Tensor) -> Tensor:
            x = F.pad(x, margins).unflatten(3, (columns, WINDOW)).unflatten(2, (rows, WINDOW))
            return x.permute(0, 2, 4, 3, 5, 1).reshape(-1, WINDOW**2, x.shape[1])

        q, k, v = windows(qkv).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)  # (windows, heads, 64, features)
        outside = windows(torch.ones_like(qkv[:, :1]))[:, None, None, :, 0] == 0
        bias = torch.where(outside, -torch.inf, self._bias_between_pixels().to(q.dtype))
        y = F.scaled_dot_product_attention(q, k, v, bias)
        y = y.transpose(1, 2).reshape(batch, rows, columns, WINDOW, WINDOW, -1).permute(0, 5, 1, 3, 2, 4)
        y = y.reshape(batch, -1, rows * WINDOW, columns * WINDOW)
        return F.pad(y, [-margin for margin in margins])

    def _bias_between_pixels(self) -> Tensor:
        pixel = torch.arange(WINDOW**2, device=self.position_bias.device)
        down, across = (place[:, None] - place + WINDOW - 1 for place in (pixel // WINDOW, pixel % WINDOW))
        return self.position_bias[:, down * (2 * WINDOW - 1) + across]
