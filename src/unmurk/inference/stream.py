"""`unmurk.Stream`: the frames of a video or a camera, one by one and without flicker."""

import math
from collections.abc import Mapping
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from unmurk.architecture import traits_of
from unmurk.errors import UnmurkError
from unmurk.images.arrays import Pixels, as_rgb, to_tensor
from unmurk.images.kinds import in_kind
from unmurk.inference.restorer import Restorer
from unmurk.ops.curves import apply_curves, pixel_centres

CELLS, SAMPLES = 16, 16
"""A thumbnail has this many cells a side, each the mean of this many samples squared."""

MOST = 0.65
"""The scene has changed as much as the cell at this quantile, so what crosses a third of the frame does not count."""

NOISE, NEW_SCENE, NEW_LIGHT = 0.02, 0.12, 0.7
"""Changes of the scene, as natural logarithms: none; a cut, if the picture is also unlike the last; always a cut."""

JUDGING_SECONDS, FOLLOWING_SECONDS, MEMORY_SECONDS = 0.15, 0.25, 0.5
"""Between looks at a frame's tones; the time constant with which they are followed; and that of the settled scene."""

STILL_LEVELS = 0.25
"""The most by which tones may move the picture from one frame to the next, in 8-bit levels, while the scene rests."""

LEVELS_PER_CHANGE = 100
"""What a change of the scene adds to that."""


class Chooser(Protocol):
    def choose(self, image: Pixels) -> Mapping[str, Restorer]: ...


class Stream:
    """Call it on each frame in turn, as you would call `model`, which comes from `unmurk.load`.

    Tones are smoothed over time, and `auto` decides once for each shot: the keys of `applied` name what it has chosen.
    Give each camera a stream of its own. They can share the model.
    """

    def __init__(self, model: Chooser, frame_rate: float = 25) -> None:
        if not 0 < frame_rate < math.inf:
            raise UnmurkError(f"The frame rate must be positive, not {frame_rate}")
        self.model, self.seconds = model, 1 / frame_rate
        self.applied: dict[str, None] = {}
        self._steps: list[Restorer | _SteadyTones] = []
        self._previous: Tensor | None = None
        self._settled = self._decided_on = torch.zeros(())

    def __call__[Picture](self, frame: Picture) -> Picture:
        return in_kind(self._restore, frame)

    @torch.no_grad()
    def _restore(self, frame: Pixels) -> Pixels:
        thumbnail = _thumbnail(frame)
        scene = (thumbnail.mean(1).flatten() + 2 / 255).log()
        cut = self._previous is None or _is_cut(self._previous, scene)
        if cut:
            self._settled = scene
        # A camera that watches from day into night has no cut, but needs another model.
        if cut or _change(self._decided_on, scene) > NEW_LIGHT:
            self._decide(frame, cut)
            self._decided_on = scene
        limit = STILL_LEVELS + LEVELS_PER_CHANGE * max(0, _change(self._settled, scene) - NOISE)
        self._previous, self._settled = scene, self._settled.lerp(scene, -math.expm1(-self.seconds / MEMORY_SECONDS))
        for step in self._steps:
            frame = step(frame) if isinstance(step, Restorer) else step(frame, thumbnail, limit / 255)
        return frame if self._steps else frame.copy()

    def _decide(self, frame: Pixels, cut: bool) -> None:
        chosen = self.model.choose(frame)
        if cut or chosen != self._chosen:
            self._chosen: Mapping[str, Restorer] = chosen
            self.applied |= dict.fromkeys(chosen)
            self._steps = [
                _SteadyTones(one, self.seconds) if _takes_tones(one, frame) else one for one in chosen.values()
            ]


class _SteadyTones:
    def __init__(self, restorer: Restorer, seconds: float) -> None:
        self.restorer, self.frames = restorer, 0
        self.period, self.share = max(1, round(JUDGING_SECONDS / seconds)), -math.expm1(-seconds / FOLLOWING_SECONDS)

    def __call__(self, frame: Pixels, thumbnail: Tensor, limit: float) -> Pixels:
        if self.frames % self.period == 0:
            self.wanted = self.restorer.tones(frame).cpu()
        if self.frames == 0:
            self.tones = self.wanted
        self.frames += 1
        # A cell's darker and brighter pixels move too.
        probes = (thumbnail * torch.tensor([0.4, 1, 2.5])[:, None, None, None]).clamp(0, 1)
        places = pixel_centres(0, CELLS, CELLS, probes.device)
        moved = self.tones.lerp(self.wanted, self.share)
        now, then = (apply_curves(probes, tones, places, places)[0].clamp(0, 1) for tones in (self.tones, moved))
        self.tones = self.tones.lerp(moved, limit / max(limit, float((then - now).abs().max())))
        return self.restorer(frame, self.tones)


def _takes_tones(restorer: Restorer, frame: Pixels) -> bool:
    has_tones = restorer.piecewise and bool(traits_of(restorer.net).frame_side)
    return has_tones and not restorer.ensemble and restorer.mode_for(*frame.shape[:2]) == "whole"


def _thumbnail(frame: Pixels) -> Tensor:
    count = CELLS * SAMPLES
    rows, columns = ((2 * np.arange(count) + 1) * size // (2 * count) for size in frame.shape[:2])
    return F.avg_pool2d(to_tensor(as_rgb(frame[rows].take(columns, 1)))[None], SAMPLES).clamp(0, 1)


def _change(before: Tensor, after: Tensor) -> float:
    return float((after - before).abs().quantile(MOST))


def _is_cut(before: Tensor, after: Tensor) -> bool:
    change = _change(before, after)
    return change > NEW_LIGHT or (change > NEW_SCENE and float(torch.stack([before, after]).corrcoef()[0, 1]) < 0.6)
