"""The metrics that need no download. Importing this module registers the others too."""

import warnings
from math import inf, log10
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from unmurk.discovery.registry import METRICS
from unmurk.errors import UnmurkError
from unmurk.metrics import learned  # noqa: F401
from unmurk.metrics.base import BasicSRFunction, Metric
from unmurk.metrics.pixels import round_pair, select_channels
from unmurk.metrics.ssim import ssim


@METRICS.register()
class PSNR(Metric):
    better = "higher"

    def __call__(self, restored: Tensor, clean: Tensor) -> float:
        x, y = (select_channels(image, self.protocol.channels) for image in (restored, clean))
        error = F.mse_loss(x, y).item()
        return -10 * log10(error) if error else inf


@METRICS.register()
class SSIM(Metric):
    better = "higher"

    def __call__(self, restored: Tensor, clean: Tensor) -> float:
        protocol = self.protocol
        pair = round_pair(restored, clean) if protocol.rounding == "ssim" else (restored, clean)
        x, y = (select_channels(image, protocol.ssim_channels or protocol.channels) for image in pair)
        return ssim(x, y, protocol.ssim, protocol.pooled_padding)


@METRICS.register()
class MAE(Metric):
    """Mean absolute error, on a scale of 0 to 1."""

    better = "lower"

    def __call__(self, restored: Tensor, clean: Tensor) -> float:
        x, y = (select_channels(image, self.protocol.channels) for image in (restored, clean))
        return F.l1_loss(x, y).item()


@METRICS.register()
class NIQE(Metric):
    """BasicSR's NIQE, on studio-range Y. Its pristine model comes with that package."""

    better = "lower"
    needs_clean = False

    def __init__(self) -> None:
        self.niqe = BasicSRFunction(METRICS.find("calculate_niqe"), {"crop_border": 0})

    def __call__(self, restored: Tensor, clean: Any) -> float:
        height, width = restored.shape[1:]
        if (height // 96) * (width // 96) < 2:
            raise UnmurkError(f"NIQE needs at least two blocks of 96×96 pixels, not {width}×{height}")
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # NIQE leaves out blank blocks
            return self.niqe(restored, None)
