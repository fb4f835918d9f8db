"""What `auto` measures in a photo. The best witness of a fault is the model that mends it, so most are its changes."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from unmurk.images.arrays import Pixels
from unmurk.inference.reduced import reduce
from unmurk.inference.restorer import COARSE_SIDE, Restorer
from unmurk.ops.curves import apply_curves, pixel_centres

TONE_SIDE, CELL = 96, 32
FLOOR = 0.002
"""Half an 8-bit level, added before each logarithm."""


@torch.no_grad()
def symptoms_of(colour: Pixels, models: Mapping[str, Restorer]) -> dict[str, float]:
    """Logarithms, by name. They come from a copy of bounded size, so they cost about the same for any photo."""
    view = reduce(colour, COARSE_SIDE).clamp(0, 1)
    small = F.interpolate(view, (TONE_SIDE, TONE_SIDE), mode="area")
    places = pixel_centres(0, TONE_SIDE, TONE_SIDE, small.device)
    pixels = view[0].permute(1, 2, 0).numpy()
    lit, cleared = (
        apply_curves(small, models[name].tones(pixels).cpu(), places, places)[0].clamp(0, 1)
        for name in ("lowlight", "dehaze")
    )
    amounts = {
        "mean": small.mean(),
        "median": small.amax(1).median(),
        "highlights": small.amax(1).quantile(0.98),
        "blacks": small.amin(1).quantile(0.02) + 0.02,
        "lit mean": lit.mean(),
        "contrast": _edges(small).mean(),
        "texture": _edges(view).mean(),
        "dehazed contrast": _edges(cleared).mean(),
        "dehaze's change": (cleared - small).square().mean().sqrt() + 0.01,
    }
    # Real weather covers the frame, and the model's mistakes do not.
    change = _in_cells(models["weather"].unrounded(view[0])[None].cpu() - view)
    amounts |= {f"weather's change at {share}": change.quantile(share) for share in (0.25, 0.6, 0.95)}
    return {name: math.log(float(amount) + FLOOR) for name, amount in amounts.items()}


def _edges(image: Tensor) -> Tensor:
    return image.diff(dim=2).abs()


def _in_cells(change: Tensor) -> Tensor:
    cells = max(1, change.shape[2] // CELL), max(1, change.shape[3] // CELL)
    return F.adaptive_avg_pool2d(change.square().mean(1, keepdim=True), cells).sqrt()
