"""Between pixel arrays (HWC, integers or floats) and tensors (CHW, float32 in [0, 1])."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    from torch import Tensor

Pixels = NDArray[Any]


def white_of(dtype: DTypeLike) -> int:
    """The value of full brightness, for floats or unsigned integers."""
    return 1 if np.issubdtype(dtype, np.floating) else 256 ** np.dtype(dtype).itemsize - 1


def to_tensor(array: Pixels) -> "Tensor":
    """HWC or HW pixels as a new CHW float32 tensor in [0, 1]."""
    import torch

    planes = np.atleast_3d(array).transpose(2, 0, 1).astype(np.float32, order="C")
    planes /= white_of(array.dtype)
    return torch.from_numpy(planes)


def to_array(tensor: "Tensor", dtype: DTypeLike = np.uint8) -> Pixels:
    """A CHW tensor, clamped to [0, 1], as HWC pixels of `dtype`."""
    values = tensor.detach().float().clamp(0, 1)
    if white_of(dtype) != 1:
        values.mul_(white_of(dtype)).round_()
    if not values.is_cpu and np.dtype(dtype) == np.uint8:  # a quarter of the transfer, and no work for the host
        return values.byte().permute(1, 2, 0).contiguous().cpu().numpy()
    # Plane by plane: numpy interleaves that way many times faster than it copies a transposed array.
    return np.stack(list(values.cpu().numpy().astype(dtype)), 2, dtype=dtype)


def to_integers(pixels: Pixels) -> Pixels:
    """Floats as uint16. Integers stay as they are."""
    return np.rint(pixels.clip(0, 1) * 65535).astype(np.uint16) if pixels.dtype.kind == "f" else pixels


def split_alpha(pixels: Pixels) -> tuple[Pixels, Pixels]:
    """Views of the colour (one or three channels) and of the alpha (one channel or none)."""
    pixels = np.atleast_3d(pixels)
    colours = 1 if pixels.shape[2] < 3 else 3
    return pixels[:, :, :colours], pixels[:, :, colours:]


def as_rgb(pixels: Pixels) -> Pixels:
    """Contiguous RGB: grey is expanded and alpha dropped."""
    colour, _ = split_alpha(pixels)
    return np.ascontiguousarray(colour) if colour.shape[2] == 3 else colour.repeat(3, axis=2)
