"""From whole images to the tensors of one item: crop, shrink, pad, flip and scale, alike on every side."""

import random
from typing import TYPE_CHECKING, Annotated, Any, Self

import cv2
import numpy as np
from numpy.typing import DTypeLike
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from unmurk.errors import UnmurkError
from unmurk.images import to_tensor
from unmurk.images.arrays import Pixels

from .degradations.base import Range, within
from .tiles import Window

if TYPE_CHECKING:
    from torch import Tensor


class SampleOptions(BaseModel):
    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)

    gt_size: PositiveInt | None = 256
    """Side of the random square that training cuts from each image. Smaller images are mirrored out to it."""

    shrink: Annotated[Range, within(1, 64)] = (1, 1)
    """In training, cut a square this many times `gt_size` and scale it down, so that a crop sees more of the scene.
    A range, such as `[1, 4]`, is drawn uniformly in its logarithm."""

    use_hflip: bool = True
    """In training, flip half of the samples from left to right."""

    use_rot: bool = False
    """In training, also flip from top to bottom and transpose, each for half of the samples."""

    as_integers: bool = False
    """Give uint8 or uint16 tensors, for a model that scales them on its device, instead of float32 in [0, 1]."""

    def draw_crop(self) -> int | None:
        """The side of the square to cut for one training sample."""
        low, high = self.shrink
        factor = low if low == high else low * (high / low) ** random.random()
        return self.gt_size and round(self.gt_size * factor)

    @classmethod
    def read(cls, opt: dict[str, Any]) -> Self:
        """A dataset's options, or an error that names the first bad key."""
        try:
            return cls.model_validate(opt)
        except ValidationError as error:
            first = error.errors()[0]
            raise dataset_error(opt, f"`{first['loc'][0]}` is {first['input']!r}. {first['msg']}") from error


def dataset_error(opt: dict[str, Any], message: str) -> UnmurkError:
    return UnmurkError(f"Dataset '{opt['name']}': {message}" if "name" in opt else message)


def random_window(height: int, width: int, size: int) -> Window:
    """A random square of `size`, or as much of one as the image holds."""
    top, left = random.randint(0, max(height - size, 0)), random.randint(0, max(width - size, 0))
    return slice(top, min(top + size, height)), slice(left, min(left + size, width))


def make_tensors(
    images: dict[str, Pixels], options: SampleOptions, training: bool, dtype: DTypeLike = np.uint8
) -> dict[str, "Tensor"]:
    """CHW tensors from HWC crops. As integers, they have `dtype` or the deepest of `images`."""
    import torch

    if training:
        images = _augment(_shrink(images, options.gt_size), options)
    if not options.as_integers:
        return {side: to_tensor(image) for side, image in images.items()}
    deepest = np.result_type(dtype, *images.values())
    tensors = {}
    for side, image in images.items():
        planes = image.transpose(2, 0, 1).astype(deepest, order="C")
        if deepest != image.dtype:
            planes *= 257  # 255 becomes 65535
        tensors[side] = torch.from_numpy(planes)
    return tensors


def _shrink(images: dict[str, Pixels], size: int | None) -> dict[str, Pixels]:
    """Scale a crop down to `size`. One that met the image's edge is oblong, and is first cut square."""
    height, width, _ = next(iter(images.values())).shape
    if not size or max(height, width) <= size:
        return images
    side = max(size, min(height, width))
    window = random_window(height, width, side)
    if side == size:
        return {name: image[window] for name, image in images.items()}
    return {
        name: cv2.resize(image[window], (size, size), interpolation=cv2.INTER_AREA) for name, image in images.items()
    }


def _augment(images: dict[str, Pixels], options: SampleOptions) -> dict[str, Pixels]:
    mirror, upend, transpose = (on and random.random() < 0.5 for on in (options.use_hflip, *[options.use_rot] * 2))
    size = options.gt_size or 0
    augmented = {}
    for side, image in images.items():
        height, width, _ = image.shape
        if min(height, width) < size:
            image = np.pad(image, ((0, size - height), (0, size - width), (0, 0)), mode="symmetric")
        image = image[:: -1 if upend else 1, :: -1 if mirror else 1]
        # A transposed oblong would not fit in its batch.
        augmented[side] = image.swapaxes(0, 1) if transpose and image.shape[0] == image.shape[1] else image
    return augmented
