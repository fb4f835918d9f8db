"""FreANet's contrastive regularisation (equation 13), from AECR-Net (Wu et al., CVPR 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unmurk.discovery.registry import LOSSES
from unmurk.errors import UnmurkError

from .vgg import Backbone, VGGFeatures

LAYER_WEIGHTS = {"relu1_1": 1 / 32, "relu2_1": 1 / 16, "relu3_1": 1 / 8, "relu4_1": 1 / 4, "relu5_1": 1.0}
EPSILON = 1e-7
LARGEST_RATIO = 100.0


@LOSSES.register()
class ContrastiveVGGLoss(nn.Module):
    """Pulls the output's VGG features towards the clean image's and away from the degraded image's.

    Each layer gives L1(output, clean) / (L1(output, degraded) + 10⁻⁷), capped at 100. An output equal to its input
    would otherwise score near 10⁶, with gradients that overflow in half precision and drown the other losses. At the
    cap the denominator is held constant, so the pull towards the clean image remains.

    Args:
        weights: A VGG file from timm or torchvision. Without it, the weights come from the Hugging Face hub.
    """

    needs_degraded = True

    def __init__(self, loss_weight: float = 1.0, backbone: Backbone = "vgg19", weights: str | None = None) -> None:
        super().__init__()
        self.loss_weight = loss_weight
        self.vgg = VGGFeatures(backbone, list(LAYER_WEIGHTS), weights)

    def forward(self, output: Tensor, target: Tensor, degraded: Tensor | None = None) -> Tensor:
        if degraded is None:
            raise UnmurkError("ContrastiveVGGLoss needs the degraded image too: loss(output, target, degraded)")
        with torch.no_grad():
            positives, negatives = self.vgg(target), self.vgg(degraded)
        terms = []
        for weight, anchor, positive, negative in zip(
            LAYER_WEIGHTS.values(), self.vgg(output), positives, negatives, strict=True
        ):
            to_clean, to_degraded = F.l1_loss(anchor, positive), F.l1_loss(anchor, negative)
            terms.append(weight * to_clean / torch.maximum(to_degraded + EPSILON, to_clean.detach() / LARGEST_RATIO))
        return self.loss_weight * torch.stack(terms).sum()
