"""Pictures for pages: previews, heat maps and spectra."""

from base64 import b64encode
from io import BytesIO
from typing import Literal

import torch
from matplotlib import colormaps
from PIL import Image
from torch import Tensor

from unmurk.images.arrays import Pixels

LONGEST_SIDE = 1280
SPECTRUM_DECIBELS = (-70.0, 10.0)
Palette = Literal["inferno", "viridis"]


def data_address(content: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _preview(pixels: Pixels, longest_side: int) -> bytes:
    image, content = Image.fromarray(pixels), BytesIO()
    image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    image.save(content, "JPEG", quality=92, subsampling=0)
    return content.getvalue()


def embed(pixels: Pixels, longest_side: int = LONGEST_SIDE) -> str:
    return data_address(_preview(pixels, longest_side))


def heat_map(values: Tensor, low: float, high: float, palette: Palette, longest_side: int = 320) -> bytes:
    """(H, W) values as a JPEG, coloured from `low` to `high`."""
    shades = ((values - low) / max(high - low, 1e-12)).clamp(0, 1).numpy()
    return _preview(colormaps[palette](shades, bytes=True)[..., :3], longest_side)


def colour_bar(palette: Palette) -> str:
    return data_address(heat_map(torch.linspace(0, 1, 128)[None], 0, 1, palette))


def power_spectrum(image: Tensor) -> Tensor:
    """The centred power spectrum of the grey image. A Hann window keeps the borders from drawing a cross in it."""
    grey = image.mean(0)
    window = torch.outer(*(torch.hann_window(size) for size in grey.shape))
    return torch.fft.fftshift(torch.fft.fft2((grey - grey.mean()) * window, norm="ortho")).abs().square()


def decibels(power: Tensor) -> Tensor:
    return 10 * power.clamp(min=1e-12).log10()


def radial_profile(power: Tensor, rings: int = 48) -> list[tuple[float, float]]:
    """Mean power in decibels against cycles per pixel, up to 0.5."""
    vertical, horizontal = (torch.fft.fftshift(torch.fft.fftfreq(size)) for size in power.shape)
    ring = (torch.hypot(vertical[:, None], horizontal) * 2 * rings).long().flatten()
    counts = torch.bincount(ring)
    means = decibels(torch.bincount(ring, power.flatten().double()) / counts).tolist()
    return [((index + 0.5) / (2 * rings), means[index]) for index in range(min(rings, len(counts))) if counts[index]]
