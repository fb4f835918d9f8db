"""Runs the checkpoints of other projects (Uformer, SwinIR, SCUNet, ESRGAN and more) through spandrel.

spandrel recognises a net by the names and shapes of its tensors. It gets only tensors, never a path, so its own file
readers, one of which runs TorchScript, stay unused.
"""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from unmurk import ARCHITECTURES, Traits, UnmurkError
from unmurk.errors import import_extra

EXTRA_NETS = "spandrel_extra_arches"
"""The package of nets such as Restormer, which are kept apart for their licences."""


def _import(module: str) -> Any:
    """One of the extra nets decorates a function with `torch.jit.script`, which torch 2.16 no longer has."""
    if hasattr(torch.jit, "script"):
        return import_module(module)
    vars(torch.jit)["script"] = lambda function: function
    try:
        return import_module(module)
    finally:
        del vars(torch.jit)["script"]


@ARCHITECTURES.register()
class Spandrel(nn.Module):
    """Any image-to-image net that spandrel knows, for inference. It is what a file of foreign weights loads as."""

    def __init__(self, descriptor: Any = None) -> None:
        super().__init__()
        if descriptor is None:
            raise UnmurkError("Spandrel takes its shape from a checkpoint: give that file in place of this name")
        self.descriptor = descriptor
        self.model = descriptor.model
        self.traits = Traits(
            size_multiple=descriptor.size_requirements.multiple_of,
            half_precision=descriptor.supports_half and descriptor.supports_bfloat16,
            bytes_per_pixel=12_288 + 1024 * descriptor.scale**2,  # a generous guess: spandrel does not say
        )

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> Self:
        spandrel = import_extra("spandrel", "spandrel")
        if find_spec(EXTRA_NETS):
            _import(EXTRA_NETS).install(ignore_duplicates=True)
        try:
            descriptor = spandrel.ModelLoader().load_from_state_dict(dict(tensors))
        except spandrel.UnsupportedModelError as error:
            raise UnmurkError(
                "they do not name their architecture, and spandrel does not know it. For a net that unmurk trained, "
                "use its .safetensors file, or the .pth that `unmurk export` writes"
            ) from error
        except Exception as error:  # each of its loaders fails in its own way on tensors that only resemble its net
            raise UnmurkError(f"spandrel cannot load them: {type(error).__name__}: {error!s:.300}") from error
        name, channels = descriptor.architecture.name, (descriptor.input_channels, descriptor.output_channels)
        if not isinstance(descriptor, spandrel.ImageModelDescriptor):
            raise UnmurkError(f"they are for {name}, which inpaints and so needs a mask")
        if channels not in ((1, 1), (3, 3)):
            raise UnmurkError(f"this {name} maps {channels[0]} channels to {channels[1]}, so it is not for RGB or grey")
        return cls(descriptor)

    def forward(self, image: Tensor) -> Tensor:
        """(N, 3, H, W) to (N, 3, H·scale, W·scale). A grey net restores each colour by itself."""
        inputs = image.reshape(-1, self.descriptor.input_channels, *image.shape[2:])
        # Some of spandrel's nets take one image at a time, and some change their input.
        parts = [inputs] if torch.compiler.is_exporting() else inputs.split(1)
        output = torch.cat([self.descriptor(part.clone()) for part in parts])
        return output.reshape(-1, 3, *output.shape[2:])


@ARCHITECTURES.register()
def SpandrelNet(architecture: Literal["Restormer", "RetinexFormer"], **arguments: Any) -> nn.Module:
    """One of two baselines with fresh weights, for training. The arguments are those of its authors' option files."""
    package, multiple = {"Restormer": (EXTRA_NETS, 8), "RetinexFormer": ("spandrel", 4)}[architecture]
    if not find_spec(package):
        raise UnmurkError(f"{architecture} needs a plugin of that name, or: pip install {package}")
    net = getattr(_import(f"{package}.architectures.{architecture}"), architecture)(**arguments)
    net.traits = Traits(size_multiple=multiple, bytes_per_pixel=12_288)
    return net
