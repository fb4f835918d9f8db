"""The machine and the libraries, for `unmurk info` and for the record that each training run keeps."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

import psutil
import torch

from unmurk.support.libraries import import_opencv

_LIBRARIES = ("basicsr", "numpy", "numba", "triton", "mamba-ssm", "lmdb", "onnxruntime", "spandrel")


def describe_environment() -> dict[str, str]:
    """Facts by name, each on one line."""
    import_opencv()  # mmengine imports it too, but with no advice when it fails
    from mmengine.utils.dl_utils import collect_env

    facts = {
        "unmurk": version("unmurk"),
        "System": platform.platform(),
        "CPU": f"{torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads in use",
        "Memory": f"{psutil.virtual_memory().total / 2**30:.1f} GiB",
        **collect_env(),
    }
    for noise in ("sys.platform", "numpy_random_seed", "PyTorch compiling details", "MUSA available"):
        facts.pop(noise, None)
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            facts[library] = version(library)
    return {name: " ".join(str(fact).split()) for name, fact in facts.items()}
