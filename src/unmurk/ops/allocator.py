"""Lets one pass of a net reuse its freed tensors' memory on the CPU, as PyTorch's own allocator does on a GPU.

The system takes back every large block that is freed, so each new activation is faulted in and zeroed page by page.
On a large image that takes longer than the arithmetic.
"""

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unmurk.support.process import large_blocks_returned

LARGE = 2**22
"""Bytes from which an operator's output comes from the pool."""

_CACHE_LINE = 64


class _Slab:
    """A block of memory, and the arrays that live in it."""

    def __init__(self, size: int) -> None:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        self.memory = memory[-memory.ctypes.data % _CACHE_LINE :][:size]
        self.tenants: list[tuple[int, int, weakref.ref[Any]]] = []

    def lend(self, size: int) -> Any:
        """An array in the first gap that holds it, or None."""
        self.tenants = [tenant for tenant in self.tenants if tenant[2]() is not None]
        starts, ends = [0, *(tenant[1] for tenant in self.tenants)], [tenant[0] for tenant in self.tenants]
        for place, (start, end) in enumerate(zip(starts, [*ends, len(self.memory)], strict=True)):
            if end - start >= size:
                array = self.memory[start : start + size]
                self.tenants.insert(place, (start, start + size, weakref.ref(array)))
                return array
        return None


_pool: ContextVar[list[_Slab] | None] = ContextVar("pool", default=None)


@contextmanager
def pooled_outputs() -> Iterator[None]:
    """Have `pooled` lend from slabs, which are freed afterwards. For a net whose large tensors are mostly ours."""
    token = _pool.set([])
    try:
        with large_blocks_returned():
            yield
    finally:
        _pool.reset(token)


def pooled(like: Tensor, *shape: int) -> Tensor:
    """`like.new_empty(shape)`, for an operator's output."""
    slabs = _pool.get()
    if slabs is None or not like.is_cpu or (size := torch.Size(shape).numel() * like.itemsize) < LARGE:
        return like.new_empty(shape)
    rounded = -(-size // _CACHE_LINE) * _CACHE_LINE
    array = next((array for slab in slabs if (array := slab.lend(rounded)) is not None), None)
    if array is None:
        slabs[:] = [*(slab for slab in slabs if slab.tenants), _Slab(rounded)]  # the empty ones are too small
        array = slabs[-1].lend(rounded)
    return torch.from_numpy(array)[:size].view(like.dtype).view(shape)
