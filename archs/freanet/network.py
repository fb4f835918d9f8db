"""The U-shaped network (section 3.1) and its presets."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from unmurk.architecture import Traits, pad_to_multiple
from unmurk.discovery.registry import ARCHITECTURES
from unmurk.errors import UnmurkError, suggest
from unmurk.layers import run_blocks, start_small

from .block import FreABlock
from .dcn import GROUPS
from .illumination import IlluminationEstimator
from .views import first_block_views


class Preset(NamedTuple):
    depths: Sequence[int]
    units: int
    illumination: bool = False


PRESETS = {
    "dehaze": Preset((1, 2, 3), 3),
    "deblur": Preset((1, 2, 3), 10),
    "lowlight": Preset((1, 2, 2), 1, illumination=True),
    "small": Preset((1, 1, 1), 2),
}


@ARCHITECTURES.register()
class FreANet(nn.Module):
    """Restores (N, 3, H, W) RGB in [0, 1], at any size.

    Args:
        preset: The paper's [L₁, L₂, L₃, N] for a task. `depths`, `units` and `illumination` override it.
        width: Channels at the first level. Each further level doubles them.
        depths: Blocks at each level, in the encoder and again in the decoder.
        units: Residual units in each block's RDB.
        illumination: Put the illumination estimator in front.
        rdb, mpa, spatial, frequency: The switches of the paper's Table 7.
        all_deformable: Make every unit of an RDB deformable, and not only the last.
    """

    default_preset = "dehaze"
    checkpointing = False

    def __init__(
        self,
        preset: Literal["dehaze", "deblur", "lowlight", "small"] | None = None,
        width: int = 32,
        depths: Sequence[int] | None = None,
        units: int | None = None,
        illumination: bool | None = None,
        rdb: bool = True,
        mpa: bool = True,
        spatial: bool = True,
        frequency: bool = True,
        all_deformable: bool = False,
    ) -> None:
        super().__init__()
        name = self.default_preset if preset is None else preset
        if name not in PRESETS:
            raise UnmurkError(f"FreANet has no preset '{name}'. {suggest(name, PRESETS)}")
        depths = PRESETS[name].depths if depths is None else depths
        units = PRESETS[name].units if units is None else units
        illumination = PRESETS[name].illumination if illumination is None else illumination
        if width < 1 or width % GROUPS:
            raise UnmurkError(f"FreANet's width must be a positive multiple of {GROUPS}, not {width}")
        if min(depths, default=0) < 1 or units < 1:
            raise UnmurkError(f"FreANet's depths and units must be at least 1, not {list(depths)} and {units}")

        widths = [width * 2**level for level in range(len(depths))]

        switches = rdb, spatial, frequency, mpa, all_deformable

        def levels() -> nn.ModuleList:
            return nn.ModuleList(
                nn.Sequential(*(FreABlock(channels, units, *switches) for _ in range(depth)))
                for channels, depth in zip(widths, depths, strict=True)
            )

        self.resolved_arguments = {"depths": [*depths], "units": units, "illumination": illumination}
        self.illumination = IlluminationEstimator() if illumination else nn.Identity()
        self.embed = nn.Conv2d(3, width, 3, padding=1)
        self.encoder = levels()
        self.down = nn.ModuleList(nn.Conv2d(c, 2 * c, 3, stride=2, padding=1) for c in widths[:-1])
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * c, c, 4, stride=2, padding=1) for c in widths[:-1])
        self.join = nn.ModuleList(nn.Conv2d(2 * c, c, 1) for c in widths[:-1])
        self.decoder = levels()
        self.project = start_small(nn.Conv2d(width, 3, 3, padding=1))
        self.traits = Traits(half_precision=True, bytes_per_pixel=256 + 24 * width)

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[2:]
        image = self.illumination(pad_to_multiple(image, 2 ** len(self.down)))
        x = self.embed(image)
        skips = []
        for level, blocks in enumerate(self.encoder.children()):
            x = run_blocks(blocks.children(), x, self.checkpointing)
            if level < len(self.down):
                skips.append(x)
                x = self.down[level](x)
        for level in reversed(range(len(self.decoder))):
            if level < len(self.up):
                x = self.merge(level, self.up[level](x), skips.pop())
            x = run_blocks(self.decoder[level].children(), x, self.checkpointing)
        return (image + self.project(x))[:, :, :height, :width]

    def merge(self, level: int, x: Tensor, skip: Tensor) -> Tensor:
        return self.join[level](torch.cat([x, skip], dim=1))

    def views(self, image: Tensor) -> dict[str, Tensor]:
        """The maps of the paper's figures 6 and 7, each (H, W), for one image."""
        return first_block_views(self, image)


@ARCHITECTURES.register("FreANetS", "FreANet-S")
class FreANetS(FreANet):
    """The paper's small dehazing net, on which it runs its ablations."""

    default_preset = "small"
