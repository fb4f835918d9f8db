"""A net's parameters and multiply-adds: in full, and as the hook-based profilers of most papers count them."""

import math
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from unmurk.architecture import run_padded
from unmurk.discovery import describe
from unmurk.errors import UnmurkError
from unmurk.ops.backends import use_backend
from unmurk.ops.cost import counting, declare_cost

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
_NORMS = (nn.LayerNorm, nn.BatchNorm2d, nn.InstanceNorm2d, nn.GroupNorm)
_MAX_COMPUTED_PIXELS = 512**2
_PER_NORMED_VALUE = 4
_PER_BILINEAR_SAMPLE = 4


@dataclass
class Complexity:
    parameters: int
    hook_parameters: int
    """Those inside convolution, linear and norm modules. Hooks never see a bare tensor."""

    multiply_adds: Counter[str] = field(default_factory=Counter)
    """By kind of work, in the net's plain form. Elementwise operations are left out."""

    hook_multiply_adds: int = 0
    """Convolution, linear and norm modules only, with transposed convolutions charged per output pixel."""


def measure(net: nn.Module, height: int = 256, width: int = 256) -> Complexity:
    """Count one forward pass on one image. Only shapes are computed, unless the net looks at its values."""
    try:
        return _count(deepcopy(net).to("meta"), torch.empty(1, 3, height, width, device="meta"))
    except Exception as error:  # whatever is not about the meta device happens again below
        if height * width > _MAX_COMPUTED_PIXELS:
            raise UnmurkError(
                f"It cannot be counted from shapes, so ask for 512x512 or less. {describe(error)}"
            ) from error
        return _count(deepcopy(net).cpu(), torch.rand(1, 3, height, width))


def _count(net: nn.Module, image: Tensor) -> Complexity:
    hooked = [module for module in net.modules() if _hook_cost_per_output(module)]
    hooked_parameters = {parameter for module in hooked for parameter in module.parameters(recurse=False)}
    complexity = Complexity(sum(map(Tensor.numel, net.parameters())), sum(map(Tensor.numel, hooked_parameters)))

    def hook(module: nn.Module, inputs: Any, output: Tensor) -> None:
        complexity.hook_multiply_adds += output.numel() * _hook_cost_per_output(module)

    for module in hooked:
        module.register_forward_hook(hook)
    token = counting.set(complexity.multiply_adds)
    try:
        # With gradients on, torch keeps out of the fused inference paths that hide a transformer's products.
        with use_backend("reference"), torch.set_grad_enabled(image.is_meta), _OperatorCounter():
            run_padded(net.eval(), image)
    finally:
        counting.reset(token)
    return complexity


def _hook_cost_per_output(module: nn.Module) -> int:
    if isinstance(module, _CONVOLUTIONS):
        return module.in_channels // module.groups * math.prod(module.kernel_size)
    if isinstance(module, nn.Linear):
        return module.in_features
    if isinstance(module, _NORMS):
        return _PER_NORMED_VALUE
    return getattr(module, "hook_cost_per_output", 0)  # for bare tensors that stand in for such modules


class _OperatorCounter(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        costs = dict(_costs(func.overloadpacket.__name__, args, output))
        for kind, multiply_adds in costs.items():
            declare_cost(kind, multiply_adds)
        if not costs and torch.is_inference_mode_enabled():  # which hands over conv2d and its like in one piece
            with self:
                func.decompose(*args, **(kwargs or {}))
        return output


def _costs(operator: str, inputs: Any, output: Any) -> Iterator[tuple[str, int]]:
    match operator:
        case "convolution":
            image, weight, transposed = inputs[0], inputs[1], inputs[6]
            yield "convolutions", (image if transposed else output).numel() * math.prod(weight.shape[1:])
        case "deform_conv2d":
            image, weight = inputs[:2]
            yield "convolutions", output.numel() * math.prod(weight.shape[1:])
            samples = output[:, 0].numel() * image.shape[1] * math.prod(weight.shape[2:])
            yield "sampling", samples * _PER_BILINEAR_SAMPLE
        case "mm" | "bmm" | "addmm" | "baddbmm":
            real_products = 4 if output.is_complex() else 1
            yield "matrix products", real_products * output.numel() * inputs[-1].shape[-2]
        case _ if operator.startswith("_scaled_dot_product"):
            query, key, value = inputs[:3]
            yield "matrix products", math.prod(query.shape[:-1]) * key.shape[-2] * (key.shape[-1] + value.shape[-1])
        case "_fft_c2c" | "_fft_r2c" | "_fft_c2r":
            signal = output if operator == "_fft_c2r" else inputs[0]
            length = math.prod(signal.shape[axis] for axis in inputs[1])
            # The convention of 5 n log2(n) operations, which is half as many multiply-adds; half again if real.
            yield "FFTs", round((2.5 if signal.is_complex() else 1.25) * signal.numel() * math.log2(length))
        case "grid_sampler_2d" | "upsample_bilinear2d":
            yield "sampling", output.numel() * _PER_BILINEAR_SAMPLE
        case "native_layer_norm" | "native_group_norm" | "native_batch_norm":
            yield "norms", inputs[0].numel() * _PER_NORMED_VALUE
