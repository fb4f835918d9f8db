"""Multi-scale pooling attention (MPA), section 3.3."""

from torch import Tensor, nn

from unmurk.pooling import spatial_mean

from .strips import horizontal_strips, vertical_strips

STRIP_SIZES = (5, 7, 11, 21)


class MPA(nn.Module):
    """Gates each pixel by what its row and its column hold. (N, C, H, W) in and out."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.across = horizontal_strips(channels, STRIP_SIZES)
        self.down = vertical_strips(channels, STRIP_SIZES)
        self.pointwise = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        column_means, row_means = spatial_mean(x, (2,)), spatial_mean(x, (3,))
        a_h = sum(strip(column_means) for strip in self.across)  # equation 9
        a_w = sum(strip(row_means) for strip in self.down)  # equation 10
        return x * self.pointwise(a_h * a_w).tanh()  # equation 11
