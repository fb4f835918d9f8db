"""What training, tiling, saving and export assume of an architecture."""

import json
from copy import deepcopy
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from unmurk.architecture import Traits, run_padded, run_scales, traits_of
from unmurk.architecture.building import create, rebuild
from unmurk.contract.part import Check, Part, require
from unmurk.export import check_onnx, to_onnx


def builds(part: Part) -> str:
    net = create(part.name, **part.arguments)
    require(isinstance(net, nn.Module), "it is not a torch.nn.Module")
    traits = traits_of(net)
    require(isinstance(traits, Traits), "the attribute `traits` is not an unmurk.Traits")
    require(isinstance(traits.size_multiple, int) and traits.size_multiple >= 1, "size_multiple is not 1 or more")
    return f"{sum(parameter.numel() for parameter in net.parameters()):,} parameters"


def restores_an_image_of_any_size(part: Part) -> None:
    net = _trained_looking(part)
    scale = _run(net, torch.rand(1, 3, 64, 64)).shape[-1] // 64 or 1
    for height, width in ((64, 64), (37, 51), (1, 1)):
        try:
            output = _run(net, torch.rand(1, 3, height, width))
        except RuntimeError as error:
            error.add_note(f"The image was {width}x{height}. Is traits.size_multiple large enough?")
            raise
        require(
            output.shape == (1, 3, height * scale, width * scale),
            f"a {width}x{height} image gave the shape {tuple(output.shape)}. Is traits.size_multiple large enough?",
        )
        require(output.isfinite().all(), f"a {width}x{height} image gave NaN or infinite values")


def leaves_its_input_unchanged(part: Part) -> None:
    net = _trained_looking(part)
    image = _images(net, 1)
    given = image.clone()
    _run(net, given)
    require(torch.equal(given, image), "it writes to its input, which the losses and overlapping tiles still need")


def restores_each_image_of_a_batch_alone(part: Part) -> None:
    net = _trained_looking(part)
    batch = _images(net, 2)
    batch[1] *= 0.25
    require(
        _close(_run(net, batch)[:1], _run(net, batch[:1])),
        "in evaluation mode, an image's result depends on the rest of the batch, or on chance",
    )


def trains_every_parameter(part: Part) -> None:
    net = _trained_looking(part).train()
    output = run_scales(net, _images(net, 2))
    torch.stack([one.square().mean() for one in ([output] if isinstance(output, Tensor) else output)]).sum().backward()
    gradients = {name: parameter.grad for name, parameter in net.named_parameters() if parameter.requires_grad}
    unused = [name for name, gradient in gradients.items() if gradient is None]
    require(not unused, f"no gradient reaches {', '.join(unused[:5])}, which stops training on several GPUs")
    wild = [name for name, gradient in gradients.items() if gradient is not None and not gradient.isfinite().all()]
    require(not wild, f"the gradient of {', '.join(wild[:5])} is not finite")


def comes_back_from_its_weights(part: Part) -> None:
    net = _trained_looking(part)
    image = _images(net, 1)
    expected = _run(net, image)
    rebuilt = rebuild(json.loads(json.dumps({"type": part.name, **part.arguments})), net.state_dict())
    require(_close(_run(rebuilt, image), expected), "it holds state outside its parameters and buffers")
    require(_close(_run(deepcopy(net), image), expected), "a deep copy, such as the EMA, behaves differently")


def keeps_its_word_on_half_precision(part: Part) -> str:
    net = _trained_looking(part)
    if not traits_of(net).half_precision:
        return "not claimed"
    image = _images(net, 1)
    expected = _run(net, image)
    with torch.autocast("cpu", torch.bfloat16):
        error = float((_run(net, image) - expected).abs().mean() / expected.abs().max().clamp(min=1))
    require(error < 0.01, f"under bfloat16 the output is off by {error:.3f} on average")
    return f"off by {error:.1e} under bfloat16"


def keeps_within_the_memory_that_it_declares(part: Part) -> str:
    net = _trained_looking(part)
    small, large = _images(net, 1, side=64), _images(net, 1, side=128)
    # The growth between two sizes leaves out what does not depend on the image.
    used = (_peak_bytes(net, large) - _peak_bytes(net, small)) // max(1, large[0, 0].numel() - small[0, 0].numel())
    declared = traits_of(net).bytes_per_pixel
    require(used <= declared, f"its tensors take {used} bytes a pixel, so raise traits.bytes_per_pixel from {declared}")
    return f"its tensors take {used} of {declared} bytes a pixel"


def exports_to_onnx(part: Part) -> str:
    net = _trained_looking(part)
    return f"within {check_onnx(to_onnx(net), net):.1e} of PyTorch"


def _trained_looking(part: Part) -> nn.Module:
    """The net with noise in the weights that start at zero, since those would hide whole branches."""
    net = create(part.name, **part.arguments).eval()
    for parameter in net.parameters():
        if not parameter.any():
            nn.init.normal_(parameter, std=0.05)
    return net


def _images(net: nn.Module, count: int, side: int = 32) -> Tensor:
    """Images that need no padding, so the net gets these very tensors."""
    side += -side % traits_of(net).size_multiple
    return torch.rand(count, 3, side, side)


@torch.no_grad()
def _run(net: nn.Module, image: Tensor) -> Tensor:
    return run_padded(net, image)


def _close(actual: Tensor, expected: Tensor) -> bool:
    return bool((actual - expected).abs().max() <= 1e-4 * expected.abs().max().clamp(min=1))


class _PeakBytes(TorchDispatchMode):
    """The most memory that tensors held at once. An operator's private scratch space is not seen."""

    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self.alive: WeakSet[torch.UntypedStorage] = WeakSet()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        outputs = output if isinstance(output, tuple | list) else [output]
        self.alive.update(tensor.untyped_storage() for tensor in outputs if isinstance(tensor, Tensor))
        self.peak = max(self.peak, sum(storage.nbytes() for storage in self.alive))
        return output


def _peak_bytes(net: nn.Module, image: Tensor) -> int:
    with _PeakBytes() as memory:
        _run(net, image)
    return memory.peak


CHECKS: list[Check] = [
    builds,
    restores_an_image_of_any_size,
    leaves_its_input_unchanged,
    restores_each_image_of_a_batch_alone,
    trains_every_parameter,
    comes_back_from_its_weights,
    keeps_its_word_on_half_precision,
    keeps_within_the_memory_that_it_declares,
    exports_to_onnx,
]
