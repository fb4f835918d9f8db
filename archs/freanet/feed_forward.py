"""The feed-forward network that ends a block and a deformable unit."""

from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.layers import ChannelNorm


class FeedForward(nn.Module):
    """x + 1×1(GELU(1×1(LN x))), `ratio` times as wide inside. (N, C, H, W) in and out."""

    def __init__(self, channels: int, ratio: int) -> None:
        super().__init__()
        self.norm = ChannelNorm(channels)
        self.widen = nn.Conv2d(channels, ratio * channels, 1)
        self.narrow = nn.Conv2d(ratio * channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.narrow(F.gelu(self.widen(self.norm(x))))
