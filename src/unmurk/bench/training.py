"""Training steps (forward, losses, backward, Adam), against the plain form."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from safetensors.torch import save_file
from torchvision.models import vgg

from unmurk.bench.row import Row
from unmurk.bench.workloads import Workload, measure
from unmurk.support.devices import default_device


def run() -> Iterator[Row]:
    on_gpu = default_device().type == "cuda"
    step = Workload("FreANet", 256, 256, batch=4 if on_gpu else 1, losses={"L1Loss": {}})
    yield from rows(step, "L1")
    yield from rows(replace(step, width=104, height=88, batch=3), "L1")
    with TemporaryDirectory() as folder:
        weights = {"backbone": "vgg19", "weights": _random_vgg19(Path(folder))}
        recipe = {"L1Loss": {}, "FFTL1Loss": {}, "ContrastiveVGGLoss": weights}
        yield from rows(replace(step, losses=recipe), "the recipe's losses")
        # The plain scan keeps every state for its backward pass, so only a small crop fits in memory.
        recipe = {"SmoothL1Loss": {}, "VGGPerceptualLoss": weights}
        yield from rows(Workload("FA-Mamba", 32, 32, batch=2, losses=recipe), "the recipe's losses")
    if on_gpu:  # last, because compiling takes minutes
        half, title = replace(step, half=True), "FreANet, 4×256×256, L1, bfloat16"
        ours = measure(half).seconds
        yield Row(title, ours, measure(replace(half, plain=True)).seconds)
        yield Row(title, ours, measure(replace(half, plain=True, compiled=True)).seconds, "plain, compiled")


def rows(workload: Workload, losses: str) -> Iterator[Row]:
    title = f"{workload.net}, {workload.batch}×{workload.width}×{workload.height}, {losses}"
    ours, plain = measure(workload), measure(replace(workload, plain=True))
    yield Row(title, ours.seconds, plain.seconds)
    yield Row(f"{title}, memory", ours.megabytes, plain.megabytes, unit="MB")


def _random_vgg19(folder: Path) -> str:
    """Values do not change the time, and a benchmark should need no download."""
    features = vgg.make_layers(vgg.cfgs["E"]).state_dict(prefix="features.")
    save_file(features, folder / "vgg19.safetensors")
    return str(folder / "vgg19.safetensors")
