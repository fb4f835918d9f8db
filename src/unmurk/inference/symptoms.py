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
        "contrast": _edges(small, 1).mean(),
        "dehazed contrast": _edges(cleared, 1).mean(),
        "dehaze's change": (cleared - small).square().mean().sqrt() + 0.01,
    }
    # A real fault covers the frame. A model's mistakes do not, nor does a background that is soft on purpose.
    for name in ("weather", "deblur"):
        change = _in_cells(models[name].unrounded(view[0])[None].cpu() - view)
        amounts |= {f"{name}'s change at {share}": change.quantile(share) for share in (0.25, 0.6, 0.95)}
    for step in (1, 3):
        amounts[f"sharpest over {step}"] = _sharpest(view, step)
    return {name: math.log(float(amount) + FLOOR) for name, amount in amounts.items()}


def _edges(image: Tensor, step: int) -> Tensor:
    return (image[:, :, step:] - image[:, :, :-step]).abs()


def _in_cells(change: Tensor) -> Tensor:
    cells = [max(1, side // CELL) for side in change.shape[2:]]
    return F.adaptive_avg_pool2d(change.square().mean(1, keepdim=True), cells).sqrt()


def _sharpest(image: Tensor, step: int) -> Tensor:
    """The strongest curvature over `step` pixels, in the direction where it is weakest."""
    grey = F.pad(image.mean(1, keepdim=True), [step] * 4, mode="replicate")[0, 0]
    height, width = image.shape[2:]

    def shifted(down: int, across: int) -> Tensor:
        return grey[step + down : step + down + height, step + across : step + across + width]

    ways = (0, step), (step, 0), (step, step), (step, -step)
    curvatures = torch.stack([shifted(y, x) + shifted(-y, -x) - 2 * shifted(0, 0) for y, x in ways]).abs().flatten(1)
    return curvatures.topk(1 + height * width // 500).values[:, -1].min()
