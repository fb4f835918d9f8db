"""Imports point one way, and the library leaves its host process alone."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
OUTER = ["archs", "losses", "data", "plugins", "speedups"]
# Each part may import only those before it.
ORDER = [
    *(
        "errors",
        "support",
        "discovery",
        "ops",
        "layers",
        "pooling",
        "architecture",
        "bridge",
        "complexity",
        "hub",
        "weights",
    ),
    *(
        "export",
        "images",
        "inference",
        "metrics",
        "evaluation",
        "optimization",
        "config",
        "training",
        "studies",
        "contract",
    ),
    *("bench", "web", "cli", "__main__", *OUTER),
]


def modules():
    for folder, prefix in [(ROOT / "src", []), *((ROOT, ["unmurk", name]) for name in OUTER)]:
        for file in folder.joinpath(*prefix[1:]).rglob("*.py"):
            yield ".".join([*prefix[:1], *file.relative_to(folder).with_suffix("").parts]), file


FILES = {name.removesuffix(".__init__"): (name.rpartition(".")[0], file) for name, file in modules()}


def imports_of(module):
    """Those inside functions too."""
    package, file = FILES[module]
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else None
            source = ".".join(filter(None, [base, node.module]))
            yield from (f"{source}.{each.name}" if f"{source}.{each.name}" in FILES else source for each in node.names)


def test_each_part_imports_only_those_below_it():
    def rank(module):
        return ORDER.index(module.split(".")[1])

    edges = [
        (one, other) for one in FILES for other in imports_of(one) if other in FILES and "unmurk" not in (one, other)
    ]
    assert len(edges) > 500
    assert [(one, other) for one, other in edges if rank(other) > rank(one)] == []
    assert [one for one, other in edges if other.startswith("unmurk.cli") and one.split(".")[1] in OUTER] == []


def test_no_modules_import_each_other():
    # A command's module is named in `cli`, and may call `cli.main`.
    TopologicalSorter({module: set(imports_of(module)) for module in FILES if module != "unmurk"}).prepare()


def test_the_core_names_no_dataset_and_nothing_uses_mocks():
    for module, (_, file) in FILES.items():
        assert not any(name.startswith("unittest") for name in imports_of(module)), module
        if file.is_relative_to(ROOT / "src"):
            assert not re.search(r"\b(Paired|Mixed)Dataset", file.read_text("utf-8")), module


HOST = """
import logging, sys, warnings
import cv2, numba, numpy, psutil, torch
from PIL import Image

def settings():
    filters = [entry for entry in warnings.filters if entry[0] == "error"]
    handlers = [*logging.getLogger("tifffile").handlers]
    return Image.MAX_IMAGE_PIXELS, filters, handlers, [*sys.path], torch.get_num_threads()

before = settings()
import unmurk, unmurk.images
unmurk.discovery.load_plugins([sys.argv[1]])
with torch.no_grad():
    unmurk.create("FreANet-S", width=4)(torch.rand(1, 3, 8, 8))
assert settings() == before

resident = psutil.Process().memory_info().rss
block = torch.ones(100_000_000)
del block
assert psutil.Process().memory_info().rss < resident + 100e6, "freed memory stayed resident"
"""


def test_the_library_leaves_its_host_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("MALLOC_TRIM_THRESHOLD_", raising=False)
    (tmp_path / "plugin.py").touch()
    done = subprocess.run([sys.executable, "-P", "-c", HOST, tmp_path / "plugin.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
