"""FreANet's spectral loss (equation 12)."""

import torch
from torch import Tensor, nn

from unmurk.discovery.registry import LOSSES


@LOSSES.register()
class FFTL1Loss(nn.Module):
    """The mean L1 distance between the real and imaginary parts of two spectra.

    Args:
        orthonormal: Scale the FFT as the paper's equation 1 does. That shrinks the loss by √(HW), 256-fold on the
            paper's crops, where its weight of 0.1 would leave it no effect.
    """

    def __init__(self, loss_weight: float = 1.0, orthonormal: bool = False) -> None:
        super().__init__()
        self.loss_weight = loss_weight
        self.norm = "ortho" if orthonormal else "backward"

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        precise = torch.promote_types(output.dtype, torch.float32)
        # The FFT is linear, so one transform of the difference does.
        spectrum = torch.fft.fft2(output.to(precise) - target.to(precise), norm=self.norm)
        return self.loss_weight * torch.view_as_real(spectrum).abs().mean()
