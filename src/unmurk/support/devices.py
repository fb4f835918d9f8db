"""Which processor to compute on, and in which precision."""

import logging
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import torch

from unmurk.errors import UnmurkError


def default_device() -> torch.device:
    return torch.device("cuda" if cuda_works() else "cpu")


@cache
def cuda_works() -> bool:
    """torch calls a card available even when it holds no kernels for it, as for a V100 or a GTX 1080."""
    if not torch.cuda.is_available():
        return False
    try:
        torch.ones(2, device="cuda").sum().item()
    except RuntimeError as error:
        logging.getLogger("basicsr").warning(f"This torch cannot use the GPU, so the CPU works: {first_line(error)}")
        return False
    return True


def processor_name() -> str:
    """With the widest instruction set that torch uses on it."""
    facts = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", facts.read_text()) if facts.exists() else None
    return f"{model[1] if model else platform.processor()} with {torch.backends.cpu.get_cpu_capability()}"


def usable_device(name: str | torch.device | None) -> torch.device:
    try:
        return torch.ones(1, device=name or default_device()).device
    except Exception as error:  # by back end: RuntimeError, AssertionError, ImportError
        raise UnmurkError(f"Cannot use the device '{name}': {first_line(error)}") from error


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has an exception of its own. An "illegal memory access" is another matter."""
    phrases = "out of memory", "can't allocate memory", "not enough memory"
    return isinstance(error, MemoryError) or any(phrase in str(error) for phrase in phrases)


def has_arithmetic_for(half: torch.dtype, device: torch.device) -> bool:
    """Where it is emulated, a 16-bit type is many times slower than float32."""
    if device.type == "cuda":
        return half == torch.float16 or torch.cuda.is_bf16_supported(including_emulation=False)
    name = "bf16" if half == torch.bfloat16 else "fp16"
    return torch.backends.mkldnn.is_available() and getattr(torch.ops.mkldnn, f"_is_mkldnn_{name}_supported")()


@contextmanager
def true_float32() -> Iterator[None]:
    """By default cuDNN rounds float32 to TF32, with ten bits of mantissa, which moves scores."""
    before = torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = before


def first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0]
