"""Joins unmurk to BasicSR, whichever is imported first. Installed files are never edited."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

from unmurk.errors import UnmurkError
from unmurk.support.libraries import import_opencv


def join_basicsr() -> None:
    """BasicSR takes seconds to import, which `--help` and `restore` must not pay, so this waits for whoever does."""
    if hasattr(sys.modules.get("basicsr"), "__version__"):
        import_module(f"{__name__}.repairs").apply()
    else:
        sys.meta_path.insert(0, _Finder())


class _NotInstalled(UnmurkError, ModuleNotFoundError):
    """One line from a command, and what `import` should raise in a program."""


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "basicsr":
            return None
        spec = PathFinder.find_spec(name, path)
        # With no library installed, the checkout's launcher folder would import as an empty namespace package.
        if spec is None or spec.origin is None:
            raise _NotInstalled("This needs BasicSR. Run: unmurk install-basicsr")
        spec.loader = _Loader(name, spec.origin)
        return spec


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        import_opencv()
        # basicsr.data.degradations imports a module that torchvision has merged into this one.
        merged = import_module("torchvision.transforms.functional")
        sys.modules.setdefault("torchvision.transforms.functional_tensor", merged)
        super().exec_module(module)
        import_module(f"{__name__}.repairs").apply()
