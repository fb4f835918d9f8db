"""UnmurkNet's tones, which `reference.py` describes."""

import torch
from torch import Tensor

from .reference import apply_curves, pixel_centres, spline_weights

__all__ = ["apply_curves", "curves_on_bytes", "pixel_centres"]


def curves_on_bytes(pixels: Tensor, tones: Tensor) -> Tensor:
    """`apply_curves` from a whole uint8 frame (H, W, 3) to another, in one pass on the CPU. `tones` is (1, 9, G, G)."""
    from . import cpu  # numba takes a second to load, which only a video earns back

    (height, width, _), cells = pixels.shape, tones.shape[3]
    rows, columns = (spline_weights(pixel_centres(0, size, size, pixels.device), cells)[0] for size in (height, width))
    wide = (tones.to(rows).reshape(3, 3, cells, cells) @ columns.T).permute(0, 2, 3, 1).contiguous()
    output = torch.empty(height, width, 3, dtype=torch.uint8)
    cpu.apply_curves(output, pixels.contiguous(), wide, rows, height, cells)
    return output
