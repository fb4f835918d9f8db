"""The multi-domain feature extractor (MDFE), section 3.2."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unmurk.ops.frequency import TAPS, frequency_convolution
from unmurk.pooling import spatial_mean

from .strips import horizontal_strips, vertical_strips

STRIP_SIZES = (7, 11, 21)


class SpatialBranch(nn.Module):
    """Equation 2: f_s = Σₖ DW k×1(DW 1×k(x))."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.across = horizontal_strips(channels, STRIP_SIZES)
        self.down = vertical_strips(channels, STRIP_SIZES)

    def forward(self, x: Tensor) -> Tensor:
        return sum(down(across(x)) for across, down in zip(self.across, self.down, strict=True))  # type: ignore[return-value]


class FrequencyBranch(nn.Module):
    """Equations 3 and 4: complex DW 1×21 and 21×1 on the spectrum. A bias would become a spike at pixel (0, 0)."""

    hook_cost_per_output = 2 * 4 * TAPS  # the papers count each complex strip as four real convolutions

    def __init__(self, channels: int) -> None:
        super().__init__()
        # It starts as the identity. Random taps are a random mask over the frame, which shows as coloured ripples.
        identity = torch.zeros(2, channels, TAPS)
        identity[0, :, TAPS // 2] = 1
        self.across, self.down = nn.Parameter(identity), nn.Parameter(identity.clone())

    def forward(self, x: Tensor) -> Tensor:
        return frequency_convolution(x, self.across, self.down)


class SelectiveFusion(nn.Module):
    """Equations 5 to 8: each channel weighs the two branches by the image's global statistics."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(channels, channels, 1)
        self.spatial_logit = nn.Conv2d(channels, channels, 1)
        self.frequency_logit = nn.Conv2d(channels, channels, 1)

    def alpha(self, spatial: Tensor, frequency: Tensor) -> Tensor:
        """The spatial branch's share. The softmax of two logits is the sigmoid of their difference."""
        z = F.relu(self.squeeze(spatial_mean(spatial) + spatial_mean(frequency)))
        return torch.sigmoid(self.spatial_logit(z) - self.frequency_logit(z)).to(frequency.dtype)

    def forward(self, spatial: Tensor, frequency: Tensor) -> Tensor:
        return frequency.lerp(spatial.to(frequency.dtype), self.alpha(spatial, frequency))


class MDFE(nn.Module):
    """Both branches fused, or one alone. (N, C, H, W) in and out."""

    def __init__(self, channels: int, spatial: bool = True, frequency: bool = True) -> None:
        super().__init__()
        self.spatial = SpatialBranch(channels) if spatial else None
        self.frequency = FrequencyBranch(channels) if frequency else None
        self.fusion = SelectiveFusion(channels) if spatial and frequency else None

    def forward(self, x: Tensor) -> Tensor:
        features = [branch(x) for branch in (self.spatial, self.frequency) if branch is not None]
        return features[0] if self.fusion is None else self.fusion(*features)
