"""The residual deformable block (RDB)."""

from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.layers import ChannelNorm, Conv3x3

from .dcn import DCNv3
from .feed_forward import FeedForward

PLAIN_SCALE = 0.1  # without it, the untrained net with ten units a block outputs values near 3·10⁵


class PlainUnit(nn.Module):
    """x + 0.1·GELU(3×3(x))."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = Conv3x3(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + PLAIN_SCALE * F.gelu(self.conv(x))


class DeformableUnit(nn.Module):
    """x + DCNv3(LN x), then a feed-forward network."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = ChannelNorm(channels)
        self.dcn = DCNv3(channels)
        self.feed_forward = FeedForward(channels, ratio=3)

    def forward(self, x: Tensor) -> Tensor:
        return self.feed_forward(x + self.dcn(self.norm(x)))


class RDB(nn.Sequential):
    """`units` residual units, of which the last is deformable, or all are. (N, C, H, W) in and out."""

    def __init__(self, channels: int, units: int, all_deformable: bool = False) -> None:
        early_unit = DeformableUnit if all_deformable else PlainUnit
        super().__init__(*(early_unit(channels) for _ in range(units - 1)), DeformableUnit(channels))
