"""Time to a fixed score on synthetic snow: Muon on our kernels, against the paper's optimiser on the plain net."""

from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import torch
from skimage import data
from torch import Tensor, nn
from torch.nn import functional as F

from unmurk.architecture.building import create
from unmurk.bench.row import Row
from unmurk.discovery.registry import DEGRADATIONS
from unmurk.images import to_tensor
from unmurk.ops.backends import use_backend
from unmurk.optimization.muon import Muon
from unmurk.support.devices import default_device

GAIN = 2.0
"""Decibels over the input, on a photo that is not trained on."""

CROP, BATCH, STEPS_BETWEEN_SCORES = 48, 6, 10
PATIENCE = 8
"""The baseline is stopped after this many times our time."""

NETS: dict[str, tuple[dict[str, Any], float]] = {
    "FreANet-S": ({"width": 16}, 1e-4),
    "FA-Mamba": ({"preset": "small"}, 3e-4),
}
"""Each net's arguments, and its paper's rate for Adam."""

Pair = tuple[Tensor, Tensor]


def run() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    training = [_snowy(photo, rng) for photo in (data.astronaut(), data.rocket(), data.chelsea()) * 4]
    unseen = _snowy(data.coffee()[100:260, 200:360], rng)
    for name, (arguments, rate) in NETS.items():
        learn = partial(_seconds_to_gain, partial(create, name, **arguments), training, unseen)
        learn(Muon, limit=0)  # loads the kernels
        ours, gain = learn(Muon, limit=300)
        with use_backend("reference"):
            plain, plain_gain = learn(partial(torch.optim.Adam, lr=rate), limit=PATIENCE * ours)
        stopped = "" if plain_gain >= GAIN else f", stopped at {plain_gain:+.1f} dB"
        yield Row(f"{name}, to gain {min(GAIN, gain):.1f} dB on snow", ours, plain, f"Adam{stopped}")


def _snowy(photo: Any, rng: np.random.Generator) -> Pair:
    clean = photo / np.float32(255)
    snowy = DEGRADATIONS["snow"](density=5000)(clean, rng)
    return to_tensor(snowy).to(default_device()), to_tensor(clean).to(default_device())


def _seconds_to_gain(
    build: Callable[[], nn.Module], training: list[Pair], unseen: Pair, optimise: Callable[..., Any], limit: float
) -> tuple[float, float]:
    """The time spent in training steps, and the gain by then."""
    torch.manual_seed(0)
    net, rng = build().to(default_device()), np.random.default_rng(0)
    optimizer, seconds = optimise(net.parameters()), 0.0

    def crop() -> Tensor:
        pair = training[rng.integers(len(training))]
        top, left = (rng.integers(side - CROP) for side in pair[0].shape[1:])
        return torch.stack([image[:, top : top + CROP, left : left + CROP] for image in pair])

    while True:
        start = perf_counter()
        for _ in range(STEPS_BETWEEN_SCORES):
            snowy, clean = torch.stack([crop() for _ in range(BATCH)], 1)
            loss = F.l1_loss(net(snowy), clean)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        loss.item()  # waits for a GPU
        seconds += perf_counter() - start
        with torch.no_grad(), use_backend(None):
            error = F.mse_loss(net(unseen[0][None])[0].clamp(0, 1), unseen[1])
        gain = 10 * float((F.mse_loss(*unseen) / error).log10())
        if gain >= GAIN or seconds > limit:
            return seconds, gain
