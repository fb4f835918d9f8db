"""Settings for a process that is wholly ours. Commands apply them, and the library never does."""

import ctypes
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from malloc.h
_glibc: ctypes.CDLL | None = None


def tune_process() -> None:
    from PIL import Image

    global _glibc
    Image.MAX_IMAGE_PIXELS = None  # we check sizes ourselves, and its limit would refuse a 200-megapixel TIFF
    logging.getLogger("tifffile").disabled = True  # it prints each bad tag, ahead of the one error that names the file
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        # Keep freed memory for reuse: faulting a large tensor in again takes longer than the arithmetic on it.
        _glibc = ctypes.CDLL(None)
        for setting in ((_M_MMAP_MAX, 0), (_M_MMAP_THRESHOLD, 2**24), (_M_TRIM_THRESHOLD, 2**31 - 1)):
            _glibc.mallopt(*setting)


@contextmanager
def large_blocks_returned() -> Iterator[None]:
    """In a tuned process, for a pass with a few huge tensors, whose holes in the heap glibc could not refill."""
    if _glibc:
        _glibc.mallopt(_M_MMAP_MAX, 65536)
    try:
        yield
    finally:
        if _glibc:
            _glibc.mallopt(_M_MMAP_MAX, 0)
