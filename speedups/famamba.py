"""FA-Mamba's state-space module, with fewer passes and less memory."""

import torch
from torch import Tensor
from torch.nn import functional as F

from unmurk.architecture.acceleration import Fast, fast_form
from unmurk.archs.famamba.vss import SSM
from unmurk.layers import ChannelNorm
from unmurk.ops.depthwise import depthwise
from unmurk.ops.recompute import feed_recomputed

from . import layers
from .layers import pointwise


@fast_form
class FastSSM(Fast, SSM):
    bypasses = {"depthwise": layers.depthwise, "norm": ChannelNorm, "to_z": pointwise, "project": pointwise}

    def fast(self, x: Tensor, order: Tensor) -> Tensor:
        y = self.scan(depthwise(self.to_u(x), self.depthwise, silu=True), order)
        if torch.is_grad_enabled():
            return feed_recomputed(self.project, lambda y, z: self.norm(y) * F.silu(z), y, self.to_z(x))
        return self.project(self.norm(y).mul_(F.silu(self.to_z(x), inplace=True)))
