"""The shared layers' kernels, and the convolutions that fused kernels can stand in for."""

from typing import Any

from torch import Tensor, nn

from unmurk.architecture.acceleration import Fast, fast_form
from unmurk.layers import ChannelNorm, Conv3x3
from unmurk.ops.norm import channel_norm
from unmurk.ops.winograd import convolve3x3


def keeps_size(layer: Any) -> bool:
    rows, columns = layer.kernel_size
    centred = layer.padding == (rows // 2, columns // 2) and rows % 2 == columns % 2 == 1
    return centred and layer.stride == layer.dilation == (1, 1) and layer.padding_mode == "zeros"


def pointwise(layer: Any) -> bool:
    return type(layer) is nn.Conv2d and layer.kernel_size == (1, 1) and layer.groups == 1 and keeps_size(layer)


def depthwise(layer: Any, size: tuple[int, int] = (3, 3)) -> bool:
    if type(layer) is not nn.Conv2d or layer.kernel_size != size or layer.bias is None:
        return False
    return layer.groups == layer.in_channels == layer.out_channels and keeps_size(layer)


@fast_form
class FastChannelNorm(Fast, ChannelNorm):
    def fast(self, x: Tensor) -> Tensor:
        return channel_norm(x, self.weight, self.bias, self.eps)


@fast_form
class FastConv3x3(Fast, Conv3x3):
    def fast(self, x: Tensor) -> Tensor:
        if self.bias is None or not keeps_size(self):
            return Conv3x3.forward(self, x)
        return convolve3x3(x, self.weight, self.bias)
