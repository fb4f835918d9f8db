"""Mamba's selective scan (Gu and Dao, 2023) in several directions at once, with its reordering, softplus and skip."""

import logging
from functools import cache

import torch
from torch import Tensor

from unmurk.ops.backends import choose, is_on_trial
from unmurk.ops.cost import declare_cost

from . import reference
from .operator import fused_scan
from .reference import STATES

__all__ = ["OFFERED", "STATES", "selective_scan"]

# mamba-ssm goes first until our Triton kernel has been measured ahead of it on a GPU.
OFFERED = ("mamba_ssm", "triton", "numba", "torch", "reference")
_log = logging.getLogger("basicsr")


def selective_scan(
    u: Tensor, coefficients: Tensor, step_weight: Tensor, step_bias: Tensor, A: Tensor, skip: Tensor, order: Tensor
) -> Tensor:
    """Scan L tokens of D channels in K directions, and sum the directions. In each, from a zero state h (16, D):

        Δ = softplus(δ·step_weight + step_bias),   h ← exp(ΔA) ⊙ h + BΔu,   y = C·h + skip ⊙ u

    Args:
        u: (N, L, D).
        coefficients: (N, L, K, R + 32), each token's δ, B and C for each direction.
        step_weight: (K, R, D).
        step_bias: (K, D).
        A: (K, 16, D), negative.
        skip: (K, D).
        order: (K, L), int64. Each row is a permutation: the tokens in the order that its direction visits them.

    Returns:
        y, (N, L, D), in the tokens' own order. It and the state are float32, or float64 if `u` is.
    """
    _check_shapes(u, coefficients, step_weight, step_bias, A, skip, order)
    dtype = torch.promote_types(u.dtype, torch.float32)
    parameters = step_weight.to(dtype), step_bias.to(dtype), A.to(dtype), skip.to(dtype)
    if u.is_meta:
        # For each state: ΔA, the decay, the input and the output.
        declare_cost("scans", u.numel() * len(order) * (4 * STATES + step_weight.shape[1]))
        return torch.empty_like(u, dtype=dtype)
    if torch.compiler.is_exporting():
        from . import exported

        return exported.selective_scan(u.to(dtype), coefficients.to(dtype), *parameters, order)
    backend = _backend_for(u, len(order))
    if backend == "mamba_ssm":
        from . import mamba

        return mamba.selective_scan(u, coefficients, *parameters, order)
    if backend == "reference":
        with torch.autocast(u.device.type, enabled=False):
            return reference.selective_scan(u.to(dtype), coefficients.to(dtype), *parameters, order)
    return fused_scan(backend, torch.is_grad_enabled(), u, coefficients, *parameters, order)[0]


def _check_shapes(*tensors: Tensor) -> None:
    """Kernels trust the shapes."""
    u, _, step_weight, *_, order = tensors
    (n, length, d), (k, rank, _) = u.shape, step_weight.shape
    expected = [
        (n, length, d),
        (n, length, k, rank + 2 * STATES),
        (k, rank, d),
        (k, d),
        (k, STATES, d),
        (k, d),
        (k, length),
    ]
    shapes = [tuple(tensor.shape) for tensor in tensors]
    if shapes != expected or order.dtype != torch.int64:
        raise ValueError(
            f"The selective scan needs shapes {expected} and an int64 order, not {shapes} and {order.dtype}"
        )


def _backend_for(u: Tensor, directions: int) -> str:
    backend = choose(u, OFFERED, "selective_scan")
    # mamba-ssm's kernel computes its offsets in 32 bits.
    if backend == "mamba_ssm" and directions * u.numel() >= 2**31:
        backend = choose(u, OFFERED[1:], "selective_scan")
    if not torch.compiler.is_compiling() and not is_on_trial():
        _announce(backend, u.device.type)
    return backend


@cache
def _announce(backend: str, device: str) -> None:
    _log.info(f"Selective scan on {device}: back end {backend}")
