"""FA-Mamba's perceptual loss (equation 6), with the layers of TransWeather (Valanarasu et al., CVPR 2022)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unmurk.discovery.registry import LOSSES

from .vgg import Backbone, VGGFeatures

LAYERS = ("relu1_2", "relu2_2", "relu3_3")


@LOSSES.register()
class VGGPerceptualLoss(nn.Module):
    """The mean over three VGG layers of the squared error between features of ImageNet-normalised images.

    Args:
        weights: A VGG file from timm or torchvision. Without it, the weights come from the Hugging Face hub.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, loss_weight: float = 1.0, backbone: Backbone = "vgg16", weights: str | None = None) -> None:
        super().__init__()
        self.loss_weight = loss_weight
        self.vgg = VGGFeatures(backbone, LAYERS, weights)
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        restored, clean = (self.vgg((image - self.mean) / self.deviation) for image in (output, target.detach()))
        errors = [F.mse_loss(ours, theirs) for ours, theirs in zip(restored, clean, strict=True)]
        return self.loss_weight * torch.stack(errors).mean()
