"""Restore photos with FreANet and FA-Mamba, as plugins of BasicSR.

Importing this package is instant: torch and BasicSR load when something needs them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unmurk.bridge import join_basicsr
from unmurk.discovery.registry import (
    ARCHITECTURES,
    DATASETS,
    DEGRADATIONS,
    LAYOUTS,
    LOSSES,
    METRICS,
    MODELS,
    OPTIMIZERS,
    SCHEDULERS,
)
from unmurk.errors import UnmurkError

if TYPE_CHECKING:
    from unmurk.architecture import Traits
    from unmurk.architecture.acceleration import accelerate
    from unmurk.architecture.building import create
    from unmurk.inference.auto import load
    from unmurk.inference.stream import Stream

__version__ = "0.1.0"
__all__ = [
    "ARCHITECTURES",
    "DATASETS",
    "DEGRADATIONS",
    "LAYOUTS",
    "LOSSES",
    "METRICS",
    "MODELS",
    "OPTIMIZERS",
    "SCHEDULERS",
    "Stream",
    "Traits",
    "UnmurkError",
    "accelerate",
    "create",
    "load",
]

_LAZY = {
    "Stream": "unmurk.inference.stream",
    "Traits": "unmurk.architecture",
    "accelerate": "unmurk.architecture.acceleration",
    "create": "unmurk.architecture.building",
    "load": "unmurk.inference.auto",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'unmurk' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


join_basicsr()
