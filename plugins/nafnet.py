"""NAFNet, from Chen et al., "Simple Baselines for Image Restoration" (ECCV 2022): a U-Net with no activations.

Arguments and tensors are named as in the authors' option files and checkpoints, so both load unchanged.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from unmurk import ARCHITECTURES, Traits
from unmurk.architecture import pad_to_multiple
from unmurk.layers import ChannelNorm, run_blocks
from unmurk.pooling import spatial_mean


def simple_gate(x: Tensor) -> Tensor:
    """(N, 2C, H, W) to (N, C, H, W): the product of the halves, which replaces GELU."""
    first, second = x.chunk(2, dim=1)
    return first * second


class SpatialMean(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return spatial_mean(x)  # turns local on large images, which is the paper's TLC


class NAFBlock(nn.Module):
    """A spatial half and a feed-forward half, each a residual whose learned scale starts at zero."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1 = ChannelNorm(width, eps=1e-6)
        self.conv1 = nn.Conv2d(width, 2 * width, 1)
        self.conv2 = nn.Conv2d(2 * width, 2 * width, 3, padding=1, groups=2 * width)
        self.sca = nn.Sequential(SpatialMean(), nn.Conv2d(width, width, 1))  # simplified channel attention
        self.conv3 = nn.Conv2d(width, width, 1)
        self.beta = nn.Parameter(torch.zeros(1, width, 1, 1))

        self.norm2 = ChannelNorm(width, eps=1e-6)
        self.conv4 = nn.Conv2d(width, 2 * width, 1)
        self.conv5 = nn.Conv2d(width, width, 1)
        self.gamma = nn.Parameter(torch.zeros(1, width, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        gated = simple_gate(self.conv2(self.conv1(self.norm1(x))))
        x = torch.addcmul(x, self.conv3(gated * self.sca(gated)), self.beta)
        return torch.addcmul(x, self.conv5(simple_gate(self.conv4(self.norm2(x)))), self.gamma)


def stage(width: int, depth: int) -> nn.ModuleList:
    return nn.ModuleList(NAFBlock(width) for _ in range(depth))


@ARCHITECTURES.register()
class NAFNet(nn.Module):
    """(N, 3, H, W) to the same shape. The defaults are the authors' GoPro net of width 32."""

    def __init__(
        self,
        width: int = 32,
        enc_blk_nums: Sequence[int] = (1, 1, 1, 28),
        middle_blk_num: int = 1,
        dec_blk_nums: Sequence[int] = (1, 1, 1, 1),
    ) -> None:
        super().__init__()
        levels = len(enc_blk_nums)
        if len(dec_blk_nums) != levels:
            raise ValueError("enc_blk_nums and dec_blk_nums must have one entry for each level")
        if width < 1 or min(middle_blk_num, *enc_blk_nums, *dec_blk_nums, 0) < 0:
            raise ValueError("the width must be positive, and no number of blocks negative")
        self.traits = Traits(size_multiple=2**levels, bytes_per_pixel=64 * width)
        self.checkpointing = False

        widths = [width * 2**level for level in range(levels)]
        self.intro = nn.Conv2d(3, width, 3, padding=1)
        self.encoders = nn.ModuleList(map(stage, widths, enc_blk_nums))
        self.downs = nn.ModuleList(nn.Conv2d(c, 2 * c, 2, stride=2) for c in widths)
        self.middle_blks = stage(width * 2**levels, middle_blk_num)
        self.ups = nn.ModuleList(
            nn.Sequential(nn.Conv2d(2 * c, 4 * c, 1, bias=False), nn.PixelShuffle(2)) for c in reversed(widths)
        )
        self.decoders = nn.ModuleList(map(stage, reversed(widths), dec_blk_nums))
        self.ending = nn.Conv2d(width, 3, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        # unmurk pads for us, but BasicSR's own models do not.
        x = self.intro(pad_to_multiple(image, self.traits.size_multiple).contiguous(memory_format=torch.channels_last))
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(run_blocks(encoder.children(), x, self.checkpointing))
            x = down(skips[-1])
        x = run_blocks(self.middle_blks, x, self.checkpointing)
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            x = run_blocks(decoder.children(), up(x) + skips.pop(), self.checkpointing)
        return image + self.ending(x)[:, :, : image.shape[2], : image.shape[3]]
