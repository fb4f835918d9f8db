"""One level of the 2-D discrete wavelet transform, and its inverse."""

from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from unmurk.ops.backends import choose
from unmurk.ops.define import channels_to_last, channels_to_second

from . import reference

OFFERED = ("triton", "numba", "reference")


def dwt(x: Tensor, wavelet: str = "haar") -> Tensor:
    """(N, C, H, W), with H and W even, to (N, 4C, H/2, W/2): the bands LL, LH, HL and HH, each of C channels."""
    if x.shape[2] % 2 or x.shape[3] % 2:
        raise ValueError(f"The wavelet transform needs an even height and width, not {tuple(x.shape)}")
    if wavelet != "haar":
        return _families().dwt(x, wavelet)
    backend = choose(x, OFFERED, "wavelet")
    return reference.dwt(x) if backend == "reference" else _fused(backend, x, inverse=False)


def iwt(bands: Tensor, wavelet: str = "haar") -> Tensor:
    """The inverse of `dwt`."""
    if bands.shape[1] % 4:
        raise ValueError(f"The inverse wavelet transform needs four bands, not {bands.shape[1]} channels")
    if wavelet != "haar":
        return _families().iwt(bands, wavelet)
    backend = choose(bands, OFFERED, "wavelet")
    return reference.iwt(bands) if backend == "reference" else _fused(backend, bands, inverse=True)


def check_wavelet(wavelet: str) -> None:
    if wavelet != "haar":
        _families().check(wavelet)


def _families() -> Any:
    return import_module(f"{__name__}.families")


def _fused(backend: str, x: Tensor, inverse: bool) -> Tensor:
    return channels_to_second(torch.ops.unmurk.haar(backend, channels_to_last(x), inverse))


def _empty_output(backend: str, x: Tensor, inverse: bool) -> Tensor:
    n, height, width, c = x.shape
    return x.new_empty((n, 2 * height, 2 * width, c // 4) if inverse else (n, height // 2, width // 2, 4 * c))


def _haar(backend: str, x: Tensor, inverse: bool) -> Tensor:
    if backend == "numba" and x.dtype == torch.float16:
        return _haar(backend, x.float(), inverse).half()
    output = _empty_output(backend, x, inverse)
    n, height, width, c = (x if inverse else output).shape
    kernels = import_module(f"{__name__}.{'cpu' if backend == 'numba' else 'gpu'}")
    with torch.cuda.device_of(x):
        kernels.transform(x.contiguous(), output, n * height, width, c // 4, inverse)
    return output


def _remember(ctx: Any, inputs: tuple[str, Tensor, bool], output: Tensor) -> None:
    ctx.backend, _, ctx.inverse = inputs


def _differentiate(ctx: Any, grad: Tensor) -> tuple[None, Tensor, None]:
    return None, torch.ops.unmurk.haar(ctx.backend, grad, not ctx.inverse), None


# Not a `fused_operator`, which would keep the input: the transform is orthonormal, so its gradient is its inverse.
_library = torch.library.Library("unmurk", "FRAGMENT")
_library.define("haar(str backend, Tensor x, bool inverse) -> Tensor")
_library.impl("haar", _haar, "CompositeExplicitAutograd")
torch.library.register_fake("unmurk::haar", _empty_output, lib=_library)
torch.library.register_autograd("unmurk::haar", _differentiate, setup_context=_remember, lib=_library)
