"""From whole images to the tensors of one item: crop, shrink, pad, flip and scale, alike on every side."""

import random
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self

import cv2
import numpy as np
from numpy.typing import DTypeLike
from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from unmurk.errors import UnmurkError
from unmurk.images import to_tensor
from unmurk.images.arrays import Pixels

from .degradations.base import Range, within
from .degradations.mix import Entries, Mix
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

    frame_share: Annotated[Range, within(0.01, 1)] = (1, 1)
    """For a net that also sees the frame around its crop: the share of each side that is cut out as that frame."""

    after: Entries = []
    """In training, each degraded crop also gets one of these degradations, as in `[noise, jpeg, untouched]`."""

    use_hflip: bool = True
    """In training, flip half of the samples from left to right."""

    use_rot: bool = False
    """In training, also flip from top to bottom and transpose, each for half of the samples."""

    as_integers: bool = False
    """Give uint8 or uint16 tensors, for a model that scales them on its device, instead of float32 in [0, 1]."""

    def draw_shrink(self) -> float:
        low, high = self.shrink
        return low if low == high else low * (high / low) ** random.random()

    def draw_crop(self) -> int | None:
        """The side of the square to cut for one training sample."""
        factor = self.draw_shrink()
        return self.gt_size and round(self.gt_size * factor)

    def draw_flips(self) -> list[bool]:
        """Whether to mirror, to upend and to transpose."""
        return [on and random.random() < 0.5 for on in (self.use_hflip, self.use_rot, self.use_rot)]

    @cached_property
    def after_mix(self) -> Mix:
        return Mix(self.after)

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
    if training:
        images = degraded_further(_augment(_shrink(images, options.gt_size), options), options)
    return as_tensors(images, options, dtype)


def degraded_further(images: dict[str, Pixels], options: SampleOptions) -> dict[str, Pixels]:
    return images | {"lq": options.after_mix(images["lq"], fresh_generator())[1]} if options.after else images


def fresh_generator() -> np.random.Generator:
    """For one training sample. It follows Python's generator, which the trainer seeds."""
    return np.random.default_rng(random.getrandbits(64))


def as_tensors(images: dict[str, Pixels], options: SampleOptions, dtype: DTypeLike) -> dict[str, "Tensor"]:
    """CHW tensors from HWC crops. As integers, they have `dtype` or the deepest of `images`."""
    import torch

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


def mirrored_out(image: Pixels, size: int) -> Pixels:
    """With both sides at least `size`."""
    lack = [(0, max(0, size - side)) for side in image.shape[:2]]
    return np.pad(image, [*lack, (0, 0)], mode="symmetric") if min(image.shape[:2]) < size else image


def _augment(images: dict[str, Pixels], options: SampleOptions) -> dict[str, Pixels]:
    mirror, upend, transpose = options.draw_flips()
    augmented = {}
    for side, image in images.items():
        image = mirrored_out(image, options.gt_size or 0)[:: -1 if upend else 1, :: -1 if mirror else 1]
        # A transposed oblong would not fit in its batch.
        augmented[side] = image.swapaxes(0, 1) if transpose and image.shape[0] == image.shape[1] else image
    return augmented
