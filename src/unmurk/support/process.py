"""Settings for a process that is wholly ours. Commands apply them, and the library never does."""

import ctypes
import logging
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h


def tune_process() -> None:
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # we check sizes ourselves, and its limit would refuse a 200-megapixel TIFF
    logging.getLogger("tifffile").disabled = True  # it prints each bad tag, ahead of the one error that names the file
    if platform.libc_ver()[0] == "glibc" and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        # Keep freed memory for reuse: faulting a large tensor in again takes longer than the arithmetic on it.
        glibc = ctypes.CDLL(None)
        glibc.mallopt(_M_MMAP_MAX, 0)
        glibc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
