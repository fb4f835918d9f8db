"""Our back ends of the selective scan as one `torch.library` operator.

It is not a `fused_operator`, because its backward pass needs a second output: the state at the start of each chunk.
"""

from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from unmurk.ops.define import empty_like, refuse_second_derivatives
from unmurk.ops.selective_scan.reference import CHUNK, STATES

_MODULE_OF = {"numba": "cpu", "triton": "gpu", "torch": "vectorised"}
_INPUTS = "Tensor u, Tensor coefficients, Tensor step_weight, Tensor step_bias, Tensor A, Tensor skip, Tensor order"


def _run(backend: str, function: str, inputs: list[Tensor], order: Tensor, *rest: Any) -> Any:
    kernels = import_module(f"{__package__}.{_MODULE_OF[backend]}")
    with torch.cuda.device_of(order), torch.autocast(order.device.type, enabled=False):
        return getattr(kernels, function)([x.contiguous() for x in inputs], order.contiguous(), *rest)


def _forward(backend: str, keep_states: bool, *tensors: Tensor) -> tuple[Tensor, Tensor]:
    *inputs, order = tensors
    return _run(backend, "forward", inputs, order, keep_states)


def _backward(backend: str, grad_y: Tensor, starts: Tensor, *tensors: Tensor) -> list[Tensor]:
    *inputs, order = tensors
    gradients = _run(backend, "backward", inputs, order, starts, grad_y.contiguous())
    return [gradient.to(x.dtype).contiguous() for gradient, x in zip(gradients, inputs, strict=True)]


def _forward_shapes(backend: str, keep_states: bool, *tensors: Tensor) -> tuple[Tensor, Tensor]:
    u, *_, skip, order = tensors
    batch, length, channels = u.shape
    slots = (length + CHUNK - 1) // CHUNK if keep_states else 1
    return skip.new_empty(u.shape), skip.new_empty(batch, len(order), slots, STATES, channels)


def _backward_shapes(backend: str, grad_y: Tensor, starts: Tensor, *tensors: Tensor) -> list[Tensor]:
    return [empty_like(x) for x in tensors[:-1]]


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.backend, ctx.kept_states, *tensors = inputs
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1], *tensors)


def _differentiate(ctx: Any, grad_y: Tensor, _: None) -> tuple[Tensor | None, ...]:
    if not ctx.kept_states:
        raise RuntimeError("This selective scan ran with gradients off, so it kept no states for a backward pass")
    return None, None, *torch.ops.unmurk.selective_scan_backward(ctx.backend, grad_y, *ctx.saved_tensors), None


_library = torch.library.Library("unmurk", "FRAGMENT")
_library.define(f"selective_scan(str backend, bool keep_states, {_INPUTS}) -> (Tensor, Tensor)")
_library.define(f"selective_scan_backward(str backend, Tensor grad_y, Tensor starts, {_INPUTS}) -> Tensor[]")
_library.impl("selective_scan", _forward, "CompositeExplicitAutograd")
_library.impl("selective_scan_backward", _backward, "CompositeExplicitAutograd")
torch.library.register_fake("unmurk::selective_scan", _forward_shapes, lib=_library)
torch.library.register_fake("unmurk::selective_scan_backward", _backward_shapes, lib=_library)
torch.library.register_autograd("unmurk::selective_scan", _differentiate, setup_context=_remember, lib=_library)
refuse_second_derivatives("selective_scan_backward", _library)

fused_scan = torch.ops.unmurk.selective_scan.default
