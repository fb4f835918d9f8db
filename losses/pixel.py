"""Losses on pixel values."""

import torch.nn.functional as F
from torch import Tensor, nn

from unmurk.discovery.registry import LOSSES


@LOSSES.register()
class SmoothL1Loss(nn.Module):
    """FA-Mamba's pixel loss: the mean of E²/2 where |E| < 1, and of |E| - ½ elsewhere."""

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        return self.loss_weight * F.smooth_l1_loss(output, target)
