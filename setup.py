"""Maps the checkout's top-level code folders into the one `unmurk` package."""

from pathlib import Path

from setuptools import find_packages, setup

FOLDERS = {
    "unmurk": "src/unmurk",
    "unmurk.archs": "archs",
    "unmurk.data": "data",
    "unmurk.losses": "losses",
    "unmurk.options": "options",
    "unmurk.plugins": "plugins",
    "unmurk.speedups": "speedups",
}

setup(
    package_dir=FOLDERS,
    packages=[
        name
        for package, folder in FOLDERS.items()
        for name in [package, *(f"{package}.{inner}" for inner in find_packages(Path(folder)))]
    ],
)
