"""The FreABlock (figure 1b)."""

from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.layers import ChannelNorm

from .feed_forward import FeedForward
from .mdfe import MDFE
from .mpa import MPA
from .rdb import RDB


class FreABlock(nn.Module):
    """RDB, MDFE, MPA and a feed-forward network, each residual. A module that is off loses its whole sub-layer."""

    def __init__(
        self,
        channels: int,
        units: int,
        rdb: bool,
        spatial: bool,
        frequency: bool,
        mpa: bool,
        all_deformable: bool = False,
    ) -> None:
        super().__init__()
        self.rdb = RDB(channels, units, all_deformable) if rdb else None
        self.mdfe = MDFE(channels, spatial, frequency) if spatial or frequency else None
        if self.mdfe is not None:
            self.mdfe_norm = ChannelNorm(channels)
        self.mpa = MPA(channels) if mpa else None
        if self.mpa is not None:
            self.mpa_norm = ChannelNorm(channels)
            self.mpa_in = nn.Conv2d(channels, channels, 1)
            self.mpa_out = nn.Conv2d(channels, channels, 1)
        self.feed_forward = FeedForward(channels, ratio=4)

    def forward(self, x: Tensor) -> Tensor:
        if self.rdb is not None:
            x = self.rdb(x)
        if self.mdfe is not None:
            x = x + self.mdfe(self.mdfe_norm(x))
        if self.mpa is not None:
            x = x + self.mpa_out(self.mpa(F.gelu(self.mpa_in(self.mpa_norm(x)))))
        return self.feed_forward(x)
