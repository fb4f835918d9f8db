"""The machine and the libraries, for `unmurk info` and for the record that each training run keeps."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

import psutil
import torch

from unmurk.support.devices import processor_name
from unmurk.support.libraries import import_opencv

_LIBRARIES = ("torchvision", "basicsr", "numpy", "numba", "triton", "mamba-ssm", "lmdb", "onnxruntime", "spandrel")


def describe_environment() -> dict[str, str]:
    """Facts by name. It runs no other program, since a compiler that is missing must not stop anything."""
    facts = {
        "unmurk": version("unmurk"),
        "System": platform.platform(),
        "Python": platform.python_version(),
        "CPU": f"{processor_name()}, {torch.get_num_threads()} threads in use",
        "Memory": f"{psutil.virtual_memory().total / 2**30:.1f} GiB",
        **{f"GPU {index}": torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())},
        "PyTorch": str(torch.__version__),
        "OpenCV": import_opencv().__version__,
    }
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            facts[library] = version(library)
    return facts
