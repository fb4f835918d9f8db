"""The illumination estimator of Retinexformer (Cai et al., ICCV 2023), which fronts the low-light net."""

import torch
from torch import Tensor, nn

from unmurk.layers import start_small

WIDTH = 40


class LightMap(nn.Sequential):
    """An image and its brightness, (N, 4, H, W), to M."""

    def __init__(self) -> None:
        super().__init__(
            nn.Conv2d(4, WIDTH, 1), nn.Conv2d(WIDTH, WIDTH, 5, padding=2, groups=4), start_small(nn.Conv2d(WIDTH, 3, 1))
        )


class IlluminationEstimator(nn.Module):
    """Lights up an image I as I + I ⊙ M. (N, 3, H, W) in and out."""

    def __init__(self) -> None:
        super().__init__()
        self.light_map = LightMap()

    def forward(self, image: Tensor) -> Tensor:
        return image + image * self.light_map(torch.cat([image, image.mean(1, keepdim=True)], dim=1))
