"""Building a registered architecture, and running it at any image size."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from textwrap import shorten
from typing import Any, TypeAlias

import torch
from torch import Tensor, nn

from unmurk.discovery import describe
from unmurk.errors import UnmurkError, suggest
from unmurk.registry import ARCHITECTURES

_FILE_ARGUMENT = re.compile(r"(^|_)(path|file|url|pretrained)$")


@dataclass(frozen=True)
class Traits:
    """What an architecture needs from its callers. It declares them as the attribute `traits`."""

    size_multiple: int = 1
    """Callers pad height and width to a multiple of this, and crop the result."""

    half_precision: bool = False
    """The output under autocast is as good as in float32."""

    bytes_per_pixel: int = 4096
    """Peak memory of float32 inference, which decides when an image is cut into tiles."""

    frame_side: int | None = None
    """Training calls `net(crop, frame, place)`, with a square copy of the whole frame, and gets both restored."""

    piecewise: bool = False
    """The net has UnmurkNet's methods `tones` and `pieces`, so it takes an image of any size without tiles."""


Piece: TypeAlias = tuple[slice, slice, Tensor]
"""Rows, columns, and the (N, 3, rows, columns) result there."""


def traits_of(net: nn.Module) -> Traits:
    return getattr(net, "traits", Traits())


def create(name: str, /, **arguments: Any) -> nn.Module:
    """Build a registered architecture with fresh weights, as in `create("FreANet", preset="dehaze")`."""
    architecture = ARCHITECTURES.find(name)
    parameters = inspect.signature(architecture).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
        for unknown in sorted(arguments.keys() - parameters.keys()):
            hint = suggest(unknown, parameters) if parameters else "It takes none."
            raise UnmurkError(f"The architecture '{name}' has no argument '{unknown}'. {hint}")
    try:
        return architecture(**arguments)
    except UnmurkError:
        raise
    except Exception as error:
        raise UnmurkError(f"Cannot build '{name}' with the arguments {arguments}: {describe(error)}") from error


def spelled_out(network: Mapping[str, Any], net: nn.Module) -> dict[str, Any]:
    """`network` with what its preset and its numeric defaults came to in `net`, since those may change later."""
    parameters = inspect.signature(ARCHITECTURES.find(network["type"])).parameters
    defaults = {name: each.default for name, each in parameters.items() if isinstance(each.default, int | float)}
    return {"type": network["type"], **defaults, **network, **getattr(net, "resolved_arguments", {})}


def rebuild(network: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> nn.Module:
    """The net that a weights file describes, holding its tensors, in evaluation mode. The file is not trusted.

    An architecture that reads its shape from the tensors offers the class method `from_tensors`.
    """
    arguments = dict(network)
    name = arguments.pop("type")
    if name == "VGGFeatureExtractor":  # the one net of BasicSR that downloads a file unasked
        raise UnmurkError(f"The weights name '{name}', which does not restore images")
    architecture = ARCHITECTURES.find(name)
    if hasattr(architecture, "from_tensors"):
        return architecture.from_tensors(tensors).eval()
    net = create(name, **without_files(arguments))
    try:
        net.load_state_dict(tensors)
    except RuntimeError as error:
        raise UnmurkError(f"The weights do not fit '{name}': {shorten(str(error), 400)}") from error
    return net.eval()


def without_files(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Switch off the files that training started from, which the tensors supersede, and refuse any other path."""
    safe = dict(arguments)
    for key, value in arguments.items():
        if key == "pretrained" and value is True:
            safe[key] = False
        elif isinstance(value, str) and _FILE_ARGUMENT.search(key):
            safe[key] = None
        elif re.search(r"[/\\]", str(value)):
            raise UnmurkError(f"The weights give the argument '{key}' a path, and unmurk opens nothing that they name")
    return safe


def as_fractions(images: Tensor) -> Tensor:
    """Unsigned integers as float32 in [0, 1]. Floats stay as they are."""
    if images.is_floating_point():
        return images
    return images.to(torch.float32, memory_format=torch.contiguous_format).div_(torch.iinfo(images.dtype).max)


def pad_to_multiple(image: Tensor, multiple: int) -> Tensor:
    """Reflect the bottom and right edges of (N, C, H, W). Unlike `F.pad`, this takes images smaller than the pad."""
    for axis in (2, 3):
        size = image.shape[axis]
        if multiple == 1 or (not torch.compiler.is_exporting() and size % multiple == 0):
            continue
        position = torch.arange((size + multiple - 1) // multiple * multiple, device=image.device)
        period = position.new_full((1,), 2 * size - 2).clamp(min=1)
        position = position % period
        image = image.index_select(axis, torch.minimum(position, period - position))
    return image


def run_padded(net: nn.Module, image: Tensor) -> Tensor:
    """Run `net` on (N, C, H, W) of any size, padding to the multiple that it declares."""
    padded = pad_to_multiple(image, traits_of(net).size_multiple)
    output = net(padded)
    if padded is image:
        return output
    scale = output.shape[3] // padded.shape[3]  # super-resolution nets enlarge
    return output[:, :, : image.shape[2] * scale, : image.shape[3] * scale]
