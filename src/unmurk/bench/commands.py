"""Commands as a user runs them, start-up included, on their second start."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from unmurk.architecture.building import create
from unmurk.bench.row import Row
from unmurk.images import write_image
from unmurk.support.timing import best_seconds
from unmurk.weights import Weights, save_weights


def run() -> Iterator[Row]:
    def seconds(*arguments: str | Path) -> float:
        return best_seconds(partial(_python, *arguments), 3)

    import_torch = seconds("-c", "import torch")
    yield Row("unmurk --help", seconds("-m", "unmurk", "--help"))
    with TemporaryDirectory() as name:
        folder = Path(name)
        photo, weights = folder / "photos" / "photo.png", folder / "weights.safetensors"
        write_image(photo, np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))
        for net in ("FreANet", "FA-Mamba"):
            save_weights(Weights({"type": net}, create(net).state_dict()), weights)

            def restore() -> None:
                with TemporaryDirectory() as output:  # a new folder each time, or the photo would be skipped as done
                    _python("-m", "unmurk", "restore", photo, "-o", output, "--model", weights)

            yield Row(f"unmurk restore, {net}, one 64×64 photo", best_seconds(restore, 5), import_torch, "import torch")
        evaluate = seconds("-m", "unmurk", "evaluate", photo.parent, photo.parent)
        yield Row("unmurk evaluate, one 64×64 pair", evaluate, import_torch, "import torch")


def _python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
