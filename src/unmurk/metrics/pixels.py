"""The conversions of pixel values that protocols choose from. Images are (3, H, W) RGB in [0, 1]."""

import torch
from torch import Tensor

from unmurk.errors import UnmurkError
from unmurk.metrics.protocols import Channels, Protocol


def quantised(image: Tensor, peak: int) -> Tensor:
    return (image * peak).round_().div_(peak)


def fits_8_bits(image: Tensor) -> bool:
    return bool((quantised(image, 255) - image).abs_().max() < 0.25 / 65535)


def round_pair(restored: Tensor, clean: Tensor) -> tuple[Tensor, Tensor]:
    """Both images as files of the clean one's depth would hold them: 8 bits if that loses nothing, else 16."""
    at_8_bits = quantised(clean, 255)
    if torch.equal(at_8_bits, clean) or fits_8_bits(clean):  # the first test is the quick one
        return quantised(restored, 255), at_8_bits
    return quantised(restored, 65535), quantised(clean, 65535)


def select_channels(image: Tensor, channels: Channels) -> Tensor:
    """The planes to score: (3, H, W) or (1, H, W)."""
    match channels:
        case "RGB":
            return image
        case "studio-range Y":  # BT.601, 16 to 235, not rounded
            return (_weighted(image, 65.481, 128.553, 24.966) + 16) / 255
        case "full-range Y":  # OpenCV's 8-bit YCrCb, in its fixed-point arithmetic
            return (_weighted((image * 255).round(), 4899, 9617, 1868) / 2**14 + 0.5).floor() / 255
        case "grey":  # MATLAB's rgb2gray of an 8-bit image
            return quantised(_weighted(image, 0.298936021293775, 0.587043074451121, 0.114020904255103), 255)


def match_mean(restored: Tensor, clean: Tensor) -> Tensor:
    """GT-mean: scale the output to the clean image's mean grey.

    The weights of red and blue are swapped, as in the script behind the published figures.
    """
    have, want = (_weighted(image, 0.114, 0.587, 0.299).mean() for image in (restored, clean))
    return (restored * (want / have.clamp(min=1e-8))).clamp_(0, 1)


def _weighted(image: Tensor, red: float, green: float, blue: float) -> Tensor:
    return (image[0:1] * red).add_(image[1:2], alpha=green).add_(image[2:3], alpha=blue)


def as_scored(protocol: Protocol, restored: Tensor, clean: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """The images as the metrics get them."""
    device = restored.device if restored.is_cuda else torch.device("cpu")
    if clean is None or restored.shape == clean.shape:  # otherwise it must have come from a prepared input
        restored = protocol.crop(restored)
    restored = restored.detach().to(device, torch.float32).contiguous()
    if not restored.sum().isfinite():
        raise UnmurkError("The restored image holds NaN or infinite values")
    restored = restored.clamp(0, 1)
    if clean is None:
        return quantised(restored, 255), None  # the no-reference models were fitted to 8-bit photos
    clean = protocol.prepare(clean.to(device, torch.float32)).contiguous()
    if restored.shape != clean.shape:
        advice = f" once resized, as '{protocol.name}' does to inputs. The protocol 'y' keeps the size"
        raise UnmurkError(
            f"The restored image is {_size(restored)}, but the clean one is {_size(clean)}"
            + (advice if protocol.resized else "")
        )
    if protocol.gt_mean:
        restored = match_mean(restored, clean)
    return round_pair(restored, clean) if protocol.rounding == "all" else (restored, clean)


def _size(image: Tensor) -> str:
    return f"{image.shape[2]}×{image.shape[1]}" + ("" if len(image) == 3 else f" with {len(image)} channels")
