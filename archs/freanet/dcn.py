"""DCNv3, the deformable convolution of InternImage (Wang et al., CVPR 2023)."""

from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.layers import ChannelNorm, depthwise3x3
from unmurk.ops.deform import TAPS, deform_sample

GROUPS = 4


class DCNv3(nn.Module):
    """Each group of channels gathers nine learned places around each pixel. (N, C, H, W) in and out."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.project_in = nn.Conv2d(channels, channels, 1)
        self.context = depthwise3x3(channels)
        self.norm = ChannelNorm(channels)
        self.fields = nn.Conv2d(channels, 3 * GROUPS * TAPS, 1)  # the heads for offsets and logits, as one
        self.project_out = nn.Conv2d(channels, channels, 1)

        nn.init.zeros_(self.fields.weight)  # it starts as a 3×3 box filter
        for projection in (self.project_in, self.project_out):
            nn.init.xavier_uniform_(projection.weight)
        for layer in (self.project_in, self.fields, self.project_out):
            nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, x: Tensor) -> Tensor:
        fields = self.fields(F.gelu(self.norm(self.context(x))))
        return self.project_out(deform_sample(self.project_in(x), fields))
