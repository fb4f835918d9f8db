"""Tones: a coarse grid of curves over a frame, and their effect on any part of it at any size.

Tones are (N, 9, G, G): a `veil` and the divisors `dark` and `bright`, each for R, G and B. A value x becomes

    (x − veil) / ((1 − x)·dark + x·bright).

With equal divisors this undoes haze, I = J·t + A·(1 − t). With a small `dark` and a `bright` of 1 it lifts shadows and
leaves lamps alone. Both are linear in what they undo, so tones may be averaged over space or over time.
"""

import torch
from torch import Tensor


def pixel_centres(start: int, stop: int, size: int, device: torch.device) -> Tensor:
    """(1, stop − start): where those pixels lie along a side of `size`, which runs from 0 to 1."""
    return (torch.arange(start, stop, device=device)[None] + 0.5) / size


def apply_curves(image: Tensor, tones: Tensor, down: Tensor, across: Tensor) -> tuple[Tensor, Tensor]:
    """The toned (N, 3, H, W) `image`, and each value's divisor. Its pixels lie at `down` (N, H) and `across` (N, W)."""
    with torch.autocast("cpu" if image.is_meta else image.device.type, enabled=False):
        rows, columns = (spline_weights(places.to(tones.dtype), tones.shape[3]) for places in (down, across))
        wide = (tones.flatten(1, 2) @ columns.mT).unflatten(1, (3, 3, -1))
        veil, dark, bright = (rows[:, None] @ one for one in wide.unbind(1))
        divisor = torch.lerp(dark, bright, image.clamp(0, 1))
        return (image - veil) / divisor, divisor


def spline_weights(places: Tensor, cells: int) -> Tensor:
    """(N, L, cells), of a cubic B-spline. The kinks of linear interpolation would show as bands in a sky."""
    distance = (places[..., None] * cells - 0.5 - torch.arange(cells, device=places.device)).abs()
    weights = (2 - distance).relu() ** 3 - 4 * (1 - distance).relu() ** 3
    return weights / weights.sum(2, keepdim=True)
