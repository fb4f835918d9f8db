"""Makes an operator's kernels into a `torch.library` operator, so autograd, `torch.compile` and DDP accept it."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from unmurk.errors import UnmurkError
from unmurk.ops.allocator import pooled

# The low-level interface: `torch.library.custom_op` imports the compiler on first call, a second of start-up.
_library = torch.library.Library("unmurk", "FRAGMENT")
_KERNEL_MODULE = {"numba": "cpu", "triton": "gpu"}
_KERNEL_DTYPES = {"numba": (torch.float32, torch.bfloat16), "triton": (torch.float32, torch.bfloat16, torch.float16)}


def fused_operator(
    package: str, name: str, arguments: str, empty_output: Callable[..., Tensor], adds_last_tensor: bool = False
) -> Callable[..., Tensor]:
    """Define `unmurk::<name>`, to be called as `operator(backend, *arguments)`.

    The modules `cpu` and `gpu` of `package` each hold two functions, which get contiguous tensors:

        <name>(output, *arguments)             fills `output`, made by `empty_output(*arguments)`
        <name>_backward(grad, *arguments)      returns a gradient for each tensor argument

    `arguments` is a schema, tensors first. Only the inputs are saved for the backward pass.
    With `adds_last_tensor`, that tensor is a residual, which is empty or added to the output. Its gradient is the
    output's, so it is not saved, and the backward kernel does not get it.
    """
    declared = arguments.split(", ")
    tensor_count = arguments.count("Tensor") - adds_last_tensor
    backward_arguments = ", ".join(declared[:tensor_count] + declared[tensor_count + adds_last_tensor :])

    @cache
    def kernel(backend: str, suffix: str = "") -> Callable[..., Any]:
        return getattr(import_module(f"{package}.{_KERNEL_MODULE[backend]}"), name + suffix)

    def readable(backend: str, value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return (value if value.dtype in _KERNEL_DTYPES[backend] else value.float()).contiguous()

    def forward(backend: str, *inputs: Any) -> Tensor:
        output = empty_output(*inputs)
        filled = readable(backend, output)
        with torch.cuda.device_of(output):
            kernel(backend)(filled, *(readable(backend, value) for value in inputs))
        return filled.to(output.dtype)

    def backward(backend: str, grad: Tensor, *inputs: Any) -> list[Tensor]:
        with torch.cuda.device_of(grad):
            grads = kernel(backend, "_backward")(*(readable(backend, value) for value in (grad, *inputs)))
        return [g.to(x.dtype).reshape(x.shape).contiguous() for g, x in zip(grads, inputs[:tensor_count], strict=True)]

    def remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.backend, ctx.settings = inputs[0], inputs[1 + tensor_count + adds_last_tensor :]
        ctx.save_for_backward(*inputs[1 : 1 + tensor_count])

    def differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads = getattr(torch.ops.unmurk, f"{name}_backward")(ctx.backend, grad, *ctx.saved_tensors, *ctx.settings)
        if adds_last_tensor:
            grads.append(grad if ctx.needs_input_grad[1 + tensor_count] else None)
        return (None, *grads, *[None] * len(ctx.settings))

    _library.define(f"{name}(str backend, {arguments}) -> Tensor")
    _library.define(f"{name}_backward(str backend, Tensor grad, {backward_arguments}) -> Tensor[]")
    _library.impl(name, forward, "CompositeExplicitAutograd")
    _library.impl(f"{name}_backward", backward, "CompositeExplicitAutograd")
    torch.library.register_fake(f"unmurk::{name}", lambda backend, *inputs: empty_output(*inputs), lib=_library)
    torch.library.register_fake(
        f"unmurk::{name}_backward",
        lambda backend, grad, *inputs: [empty_like(x) for x in inputs[:tensor_count]],
        lib=_library,
    )
    refuse_second_derivatives(f"{name}_backward", _library)
    torch.library.register_autograd(f"unmurk::{name}", differentiate, setup_context=remember, lib=_library)
    return getattr(torch.ops.unmurk, name).default


def refuse_second_derivatives(backward_operator: str, library: torch.library.Library) -> None:
    """Autograd would otherwise take a backward kernel for a constant, and give a wrong result."""

    def refuse(*_: Any) -> None:
        cure = "Set UNMURK_BACKEND=reference, which runs the nets in plain PyTorch"
        raise UnmurkError(
            f"The kernel {backward_operator} has no derivative, which second-order gradients need. {cure}"
        )

    torch.library.register_autograd(f"unmurk::{backward_operator}", refuse, lib=library)


def empty_like(x: Tensor, *_: Any) -> Tensor:
    """A contiguous tensor shaped like the first argument: the usual `empty_output`."""
    return pooled(x, *x.shape)


def require_channels(x: Tensor, channels: int) -> None:
    """Kernels do not check bounds, so their callers check shapes."""
    if x.ndim != 4 or x.shape[1] != channels:
        raise ValueError(f"Expected (N, C, H, W) with {channels} channels, not {tuple(x.shape)}")


def channels_to_last(x: Tensor) -> Tensor:
    """(N, C, H, W) as (N, H, W, C), the kernels' shape. It is free for a channels-last tensor."""
    return x.permute(0, 2, 3, 1)


def channels_to_second(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)
