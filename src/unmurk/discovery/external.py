"""The package under which plugins named by path are imported, one subpackage per folder.

Their folders stay off `sys.path`, where any file in them could hide a library. A subpackage's name spells its folder,
so a spawned worker can unpickle a plugin's class with nothing else to go by.
"""

import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path

__path__: list[str] = []


def package_of(folder: Path) -> str:
    return f"{__name__}.folder_{os.fsencode(folder).hex()}"


class _FolderFinder:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        parent, _, folder = name.rpartition(".folder_")
        if parent != __name__ or "." in folder:
            return None
        spec = ModuleSpec(name, loader=None, is_package=True)
        spec.submodule_search_locations = [os.fsdecode(bytes.fromhex(folder))]
        return spec


sys.meta_path.append(_FolderFinder())
