"""What changes in BasicSR once both packages are imported."""

from copy import copy
from pathlib import Path
from typing import Any

from basicsr import archs
from basicsr.archs.rrdbnet_arch import RRDBNet
from basicsr.archs.swinir_arch import SwinIR
from basicsr.utils import registry
from basicsr.utils.file_client import LmdbBackend

from unmurk.architecture import Traits
from unmurk.architecture.acceleration import accelerate
from unmurk.discovery.registry import REGISTRIES
from unmurk.support.databases import open_shared


def apply() -> None:
    for ours in REGISTRIES:
        if ours.basicsr_name:
            ours.share_with(getattr(registry, ours.basicsr_name))
    # `build_network` gets a view of the registry through which nets come out as fast as from `create`.
    archs.ARCH_REGISTRY = copy(registry.ARCH_REGISTRY)
    archs.ARCH_REGISTRY.get = lambda name: lambda **arguments: accelerate(registry.ARCH_REGISTRY.get(name)(**arguments))
    # These two fail on other sizes, and rely on their callers to know.
    RRDBNet.traits = property(lambda net: Traits(size_multiple={1: 4, 2: 2}.get(net.scale, 1)))
    SwinIR.traits = property(lambda net: Traits(size_multiple=net.layers[0].residual_group.blocks[0].window_size))
    LmdbBackend.__init__ = _share_databases


def _share_databases(backend: Any, db_paths: Any, client_keys: Any = "default", **arguments: Any) -> None:
    paths, keys = ([given] if isinstance(given, str) else given for given in (db_paths, client_keys))
    backend.db_paths = [str(path) for path in paths]
    backend._client = {
        key: open_shared(Path(path), **{"readahead": False} | arguments) for key, path in zip(keys, paths, strict=True)
    }
