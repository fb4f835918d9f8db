"""Imports of libraries that need help on today's machines."""

import sys
from importlib import import_module, resources
from importlib.util import find_spec
from types import ModuleType

from unmurk.errors import UnmurkError


def import_opencv() -> ModuleType:
    """Import cv2. The build that BasicSR requires links desktop libraries, which servers lack."""
    try:
        return import_module("cv2")
    except ImportError as error:
        raise UnmurkError(
            f"OpenCV does not load ({error}). On a machine with no display, run: "
            "pip install --force-reinstall --no-deps opencv-python-headless"
        ) from error


def import_pytorch_wavelets() -> ModuleType:
    """Import pytorch_wavelets, which wants one function of the `pkg_resources` that setuptools has dropped."""
    if "pytorch_wavelets" in sys.modules or find_spec("pkg_resources"):
        return import_module("pytorch_wavelets")
    stand_in = ModuleType("pkg_resources")
    vars(stand_in)["resource_stream"] = lambda package, name: (resources.files(package) / name).open("rb")
    sys.modules["pkg_resources"] = stand_in
    try:
        return import_module("pytorch_wavelets")
    finally:
        del sys.modules["pkg_resources"]  # other libraries must not mistake it for the real one
