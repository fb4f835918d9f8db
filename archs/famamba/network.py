"""FA-Mamba: Traffic Image Restoration under Adverse Weather via Frequency-Aware Mamba."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import torch
from torch import Tensor, nn

from unmurk.architecture import Traits, pad_to_multiple
from unmurk.discovery.registry import ARCHITECTURES
from unmurk.errors import UnmurkError, suggest
from unmurk.layers import ChannelNorm, Conv3x3, run_blocks
from unmurk.ops.wavelet import check_wavelet, dwt, iwt

from .dfeb import DFEB, CNNBranch, MambaBranch, TransformerBranch
from .hfem import HFEM
from .pgb import PGB, PriorConcatenation
from .swin import HEADS

GlobalBranch = Literal["mamba", "transformer", "cnn"]
Scan = Literal["frequency", "spatial"]

SIZE_MULTIPLE = 8  # the stem halves the image, and HFEM halves that twice
IMAGE_BANDS = 12


@dataclass(frozen=True)
class Preset:
    width: int
    depths: Sequence[int]
    hfem_width: int


PRESETS = {
    "paper": Preset(width=180, depths=(6, 6, 4, 4), hfem_width=32),
    "small": Preset(width=48, depths=(1, 1, 1, 1), hfem_width=16),
}


class FABlock(nn.Module):
    """DFEB, then the block that brings in the prior, if there is a prior (section III-C)."""

    def __init__(self, dfeb: DFEB, guide: nn.Module | None) -> None:
        super().__init__()
        self.dfeb = dfeb
        self.guide = guide

    def forward(self, x: Tensor, prior: Tensor, checkpointing: bool = False) -> Tensor:
        x = self.dfeb(x, checkpointing)
        return x if self.guide is None else run_blocks([partial(self.guide, prior=prior)], x, checkpointing)


@ARCHITECTURES.register("FAMamba", "FA-Mamba")
class FAMamba(nn.Module):
    """Restores (N, 3, H, W) in [0, 1], of any size, working on its wavelet bands at half the resolution.

    Args:
        preset: "paper", or "small" for CPUs. It gives the next three their defaults.
        width: the channels C.
        depths: the layers in each FA-Block's global branch.
        hfem_width: the channels of HFEM's first level.
        global_branch: DFEB's second branch. "cnn" is Table IV's baseline, "transformer" case 1 of Table V.
        scan: "frequency" is AFSM, "spatial" the 2D scan.
        hfem: whether HFEM refines the prior. If not, the prior is the input's high bands.
        pgb: whether PGB brings in the prior. If not, HFEM's is concatenated; with neither there is no prior.
        wavelet: "haar", or another of PyWavelets' names.
        interleaved_bands: whether AFSM's bands take turns in the sequence, instead of lying end to end.
        undecimated_pgb: whether PGB's Q, K and V are half the image's size, instead of a quarter.
        temperature: what the scale of PGB's attention starts at.
    """

    def __init__(
        self,
        preset: str = "paper",
        width: int | None = None,
        depths: Sequence[int] | None = None,
        hfem_width: int | None = None,
        global_branch: GlobalBranch = "mamba",
        scan: Scan = "frequency",
        hfem: bool = True,
        pgb: bool = True,
        wavelet: str = "haar",
        interleaved_bands: bool = False,
        undecimated_pgb: bool = False,
        temperature: float = 1.0,
    ) -> None:
        super().__init__()
        _check_choice("preset", preset, list(PRESETS))
        _check_choice("global_branch", global_branch, get_args(GlobalBranch))
        _check_choice("scan", scan, get_args(Scan))
        check_wavelet(wavelet)
        width = PRESETS[preset].width if width is None else width
        depths = PRESETS[preset].depths if depths is None else depths
        hfem_width = PRESETS[preset].hfem_width if hfem_width is None else hfem_width
        if width < 3 or hfem_width < 1 or min(depths, default=0) < 1:
            raise UnmurkError("FA-Mamba needs a width of at least 3, and positive depths and hfem_width")
        if global_branch == "transformer" and width % HEADS:
            raise UnmurkError(f"FA-Mamba's width must be a multiple of the Transformer branch's {HEADS} heads")

        def block(depth: int) -> FABlock:
            branch: nn.Module
            if global_branch == "mamba":
                branch = MambaBranch(width, depth, wavelet if scan == "frequency" else None, interleaved_bands)
            else:
                branch = TransformerBranch(width, depth) if global_branch == "transformer" else CNNBranch(width)
            guide: nn.Module | None
            if pgb:
                guide = PGB(width, wavelet, undecimated_pgb, temperature)
            else:
                guide = PriorConcatenation(width, wavelet) if hfem else None
            return FABlock(DFEB(width, branch), guide)

        sizes = {"width": width, "depths": [*depths], "hfem_width": hfem_width}
        self.resolved_arguments = sizes | {"global_branch": global_branch, "scan": scan, "wavelet": wavelet}
        self.wavelet = wavelet
        self.checkpointing = False
        self.traits = Traits(half_precision=True, bytes_per_pixel=28 * width)
        self.stem = Conv3x3(IMAGE_BANDS, width)
        self.stem_norm = ChannelNorm(width)
        self.hfem = HFEM(hfem_width) if hfem else nn.Identity()
        self.blocks = nn.ModuleList(block(depth) for depth in depths)
        self.norm = ChannelNorm(width)
        self.tail = Conv3x3(width, IMAGE_BANDS)
        with torch.no_grad():  # The tail reads unit variance. At full scale, its noise would bury the untrained output.
            for parameter in self.tail.parameters():
                parameter.mul_(0.01)

    def forward(self, image: Tensor) -> Tensor:
        bands = dwt(pad_to_multiple(image, SIZE_MULTIPLE), self.wavelet)  # eq. 1
        prior = self.hfem(bands[:, 3:])
        shallow = self.stem(bands)
        x = self.stem_norm(shallow)
        fused = None
        for block in self.blocks:
            x = block(x, prior, self.checkpointing)
            fused = x if fused is None else fused + x
        restored = iwt(bands + self.tail(shallow + self.norm(fused)), self.wavelet)
        return restored[:, :, : image.shape[2], : image.shape[3]]


def _check_choice(argument: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UnmurkError(f"FA-Mamba has no {argument} '{value}'. {suggest(str(value), choices)}")
