"""Callers' images, whether arrays, PIL images or tensors, as arrays and back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image

from unmurk.errors import UnmurkError
from unmurk.images.arrays import Pixels
from unmurk.images.pillow import pillow_pixels, profile_of


def in_kind(restore: Callable[[Pixels], Pixels], image: Any) -> Any:
    """`restore(image)`, as the same kind of object. A tensor is (H, W), (C, H, W) or (N, C, H, W)."""
    if isinstance(image, Image.Image):
        try:
            pixels = pillow_pixels(image)
        except ValueError as error:
            raise UnmurkError(f"Cannot restore the image: {error}") from error
        restored = Image.fromarray(restore(pixels))
        restored.info = {key: image.info[key] for key in ("dpi", "exif", "xmp") if key in image.info}
        restored.info["icc_profile"] = profile_of(image)
        return restored
    if isinstance(image, torch.Tensor):
        if image.ndim == 4:
            return torch.stack([in_kind(restore, one) for one in image])
        if image.ndim not in (2, 3) or (image.ndim == 3 and len(image) > 4):
            raise UnmurkError(f"A tensor must have its 1 to 4 channels first, not the shape {tuple(image.shape)}")
        values = (image.float() if image.dtype == torch.bfloat16 else image).numpy(force=True)
        result = in_kind(restore, values if image.ndim == 2 else np.moveaxis(values, 0, 2))
        return torch.from_numpy(result if image.ndim == 2 else np.moveaxis(result, 2, 0)).to(image)
    return restore(check_image(image))


def check_image(image: Any) -> Pixels:
    if not isinstance(image, np.ndarray):
        raise UnmurkError(f"The image must be a numpy array, a PIL image or a tensor, not {type(image).__name__}")
    if image.ndim not in (2, 3) or image.size == 0 or np.atleast_3d(image).shape[2] > 4:
        raise UnmurkError(f"The image must be height × width, or that × 1 to 4 channels, not {image.shape}")
    if image.dtype.kind == "f":
        # Resampling and noise overshoot a little. Far more means another scale, such as 0 to 255.
        if not -0.5 <= image.min() <= image.max() <= 1.5:
            raise UnmurkError(f"A float image must lie in [0, 1], but this spans {image.min()} to {image.max()}")
    elif image.dtype.kind != "u" or image.itemsize > 2:
        raise UnmurkError(f"The image must be uint8, uint16 or floats in [0, 1], not {image.dtype}")
    return image
