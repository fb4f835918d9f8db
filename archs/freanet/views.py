"""What the modules see in a photo, as in the paper's figures 6 and 7."""

from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from .block import FreABlock


@torch.no_grad()
def first_block_views(net: nn.Module, image: Tensor) -> dict[str, Tensor]:
    """The mean magnitude over channels of each module in the first block, for a (1, 3, H, W) or (3, H, W) image."""
    block = next(module for module in net.modules() if isinstance(module, FreABlock))
    height, width = image.shape[-2:]
    views = {}

    def record(name: str, module: nn.Module, inputs: tuple[Tensor], features: Tensor) -> None:
        views[name] = (features.tanh() if name == "attention" else features)[0, :, :height, :width].abs().mean(0)

    watched = {
        "spatial branch": block.mdfe and block.mdfe.spatial,
        "frequency branch": block.mdfe and block.mdfe.frequency,
        "attention": block.mpa and block.mpa.pointwise,
    }
    with ExitStack() as hooks:
        for name, module in watched.items():
            if module is not None:
                hooks.enter_context(module.register_forward_hook(partial(record, name)))
        net(image.reshape(-1, 3, height, width))
    return views
