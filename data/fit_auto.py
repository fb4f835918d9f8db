"""The recipe of `auto`: a logistic regression for each model, on the symptoms of photos with known faults.

python -m unmurk.data.fit_auto datasets/photos/train datasets/lolv1/train.lmdb
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unmurk.images import read_rgb
from unmurk.images.arrays import Pixels
from unmurk.images.finding import find_images
from unmurk.inference.auto import CLASSIFIER, MODELS
from unmurk.inference.restorer import load
from unmurk.inference.symptoms import symptoms_of
from unmurk.support.progress import track
from unmurk.weights import checksum_of, find_weights, load_weights

from .degradations.mix import Mix
from .store import Store

_DARK = {"low_light": {"stops": [1.5, 5], "spared": [0, 1], "highlights": [0, 4], "full_well": [20000, 300000]}}
_FAINT_DROPS = {"raindrops": {"size": [8, 20], "defocus": [1, 2]}}
_LIGHT_SNOW = {"snow": {"density": [200, 2000], "size": [0.8, 3], "opacity": [0.5, 1]}}
_WEATHER = ["raindrops", _FAINT_DROPS, "rain_streaks", "snow", _LIGHT_SNOW]

CASES: list[tuple[int, set[str], list[list[Any]]]] = [
    (300, set(), []),
    (40, set(), [[{"defocus_blur": {"radius": [2, 6]}}]]),  # a soft background, on purpose
    (20, set(), [["overcast"]]),
    (220, {"weather"}, [_WEATHER]),
    (20, set(), [["motion_blur"]]),
    (170, {"dehaze"}, [[{"varied_haze": {"density": [0.25, 2.2]}}]]),
    (90, {"lowlight"}, [["untouched", "nightfall"], [_DARK]]),
    (30, {"weather", "dehaze"}, [[{"snow": {"veil": [1, 3]}}, {"rain_streaks": {"veil": [1, 3]}}]]),
    (20, {"weather", "lowlight"}, [_WEATHER, [_DARK]]),
]
"""How many photos, what they need, and the lists from each of which they draw one degradation."""

DARK_PAIRS = 40
SAVING = Mix(["untouched", {"jpeg": {"quality": [70, 98]}}])
DECAY = 5e-4
"""Of the weights. Real faults differ from ours, and large weights would not carry over."""


def examples(photos: Path, dark_pairs: Path) -> Iterator[tuple[Pixels, set[str]]]:
    rng, files, store = np.random.default_rng(0), find_images(photos), Store(dark_pairs)
    for count, needs, steps in CASES:
        for index in rng.choice(len(files), count, replace=count > len(files)):
            photo = read_rgb(files[index])
            for step in (*map(Mix, steps), SAVING):
                photo = step(photo, rng)[1]
            yield photo, needs
    for index in rng.choice(len(store), DARK_PAIRS):
        yield store.load(int(index), None).images["lq"], {"lowlight"}


def fit(symptoms: Tensor, needed: Tensor) -> Tensor:
    """(N, S) and (N, M) to weights (M, S + 1), of which the last is the bias."""
    mean = symptoms.mean(0)
    weights = torch.zeros(needed.shape[1], symptoms.shape[1], dtype=torch.float64, requires_grad=True)
    bias = torch.zeros(needed.shape[1], dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights, bias], max_iter=2000, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        odds = F.linear(symptoms - mean, weights, bias)
        total = F.binary_cross_entropy_with_logits(odds, needed) + DECAY / len(MODELS) * weights.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    return torch.cat([weights, (bias - weights @ mean)[:, None]], 1).detach()


def main(photos: Path, dark_pairs: Path) -> None:
    models = {name: load(name) for name in MODELS}
    total = sum(count for count, *_ in CASES) + DARK_PAIRS
    measured = [
        (symptoms_of(photo, models), needs) for photo, needs in track(examples(photos, dark_pairs), "Photos", total)
    ]
    symptoms = torch.tensor([[*found.values()] for found, _ in measured], dtype=torch.float64)
    needed = torch.tensor([[name in needs for name in MODELS] for _, needs in measured], dtype=torch.float64)
    names, rows = [*measured[0][0], "bias"], fit(symptoms, needed).round(decimals=4).tolist()
    content = {
        "fitted_to": {name: checksum_of(load_weights(find_weights(name)).tensors) for name in MODELS},
        "weights": {model: dict(zip(names, row, strict=True)) for model, row in zip(MODELS, rows, strict=True)},
    }
    CLASSIFIER.write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
