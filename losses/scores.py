"""The scores themselves, as losses."""

import torch
from torch import Tensor, nn

from unmurk.discovery.registry import LOSSES

WINDOW, SIGMA = 11, 1.5


@LOSSES.register(gives_way=True)
class PSNRLoss(nn.Module):
    """Minus the mean of the images' PSNRs, in decibels. A nearly right image counts as much as a very wrong one.

    Args:
        ceiling: The PSNR beyond which an image has little left to gain.
    """

    def __init__(self, loss_weight: float = 1.0, ceiling: float = 80.0) -> None:
        super().__init__()
        self.loss_weight, self.least_error = loss_weight, 10 ** (-ceiling / 10)

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        errors = (output - target).square().flatten(1).mean(1)
        return self.loss_weight * 10 * (errors + self.least_error).log10().mean()


@LOSSES.register(gives_way=True)
class SSIMLoss(nn.Module):
    """One minus the structural similarity of each channel, with the Gaussian window of Wang et al. (2004)."""

    def __init__(self, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        down, across = (_windows(size, output) for size in output.shape[2:])

        def mean(x: Tensor) -> Tensor:
            return (x @ across.T).mT.contiguous() @ down.T

        x, y = output, target
        mean_x, mean_y = mean(x), mean(y)
        product, squares = 2 * mean_x * mean_y, mean_x.square() + mean_y.square()
        brightness = (product + 0.01**2) / (squares + 0.01**2)
        structure = (2 * mean(x * y) - product + 0.03**2) / (mean(x * x + y * y) - squares + 0.03**2)
        return self.loss_weight * (1 - (brightness * structure).mean())


def _windows(size: int, like: Tensor) -> Tensor:
    """Each whole window along one side, as a row. On crops, two such products beat a depthwise convolution."""
    length = min(WINDOW, size)
    places = torch.arange(size, dtype=like.dtype, device=like.device)
    distance = places - places[: size - length + 1, None] - (length - 1) / 2
    return (-distance.square() / (2 * SIGMA**2)).masked_fill(distance.abs() > length / 2, -torch.inf).softmax(1)
