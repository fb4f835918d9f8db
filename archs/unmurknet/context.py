"""The context net, which looks at a small copy of the whole frame and chooses its tones."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BLACK = 0.004
"""About one 8-bit level, which keeps logarithms finite."""

USUAL_AIRLIGHT = 0.7


def _convolution(width: int) -> nn.Sequential:
    """Zero padding would tell the net where the border is, and it would paint that into a flat sky."""
    return nn.Sequential(nn.Conv2d(width, width, 3, padding=1, padding_mode="replicate"), nn.SiLU())


def _pooled(x: Tensor, side: int) -> Tensor:
    """Peaks tell what means cannot: a lamp in the dark, or the one true black that shows that there is no haze."""
    return torch.cat([F.avg_pool2d(x, side), F.max_pool2d(x, side)], 1)


def _mean_and_peak(x: Tensor) -> Tensor:
    return _pooled(x, x.shape[2]).flatten(1)


class ContextNet(nn.Module):
    """(N, 3, S, S) to tones (N, 9, G, G). The levels have sides S/4, S/8, …, and G is the side of level `output`."""

    def __init__(self, widths: Sequence[int], output: int) -> None:
        super().__init__()
        first, last = widths[0], widths[-1]
        self.pixels = nn.Sequential(nn.Conv2d(10, first // 2, 1), nn.SiLU())
        self.down = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 2, stride=2), nn.SiLU()) for a, b in pairwise([first, *widths])
        )
        self.refine = nn.ModuleList(_convolution(width) for width in widths)
        self.scene = nn.Sequential(
            nn.Linear(2 * (first + last), 2 * last), nn.SiLU(), nn.Linear(2 * last, last), nn.SiLU()
        )
        rising = list(reversed(widths[output:]))
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in pairwise(rising))
        self.merge = nn.ModuleList(_convolution(width) for width in rising[1:])
        self.local_head, self.scene_head = nn.Conv2d(rising[-1], 16, 1), nn.Linear(last, 16)
        for parameter in (*self.local_head.parameters(), *self.scene_head.parameters()):
            nn.init.zeros_(parameter)  # the first tones change nothing

    def forward(self, frame: Tensor) -> Tensor:
        frame = frame.clamp(0, 1)
        log_mean = (frame.mean((1, 2, 3), keepdim=True) + BLACK).log()
        logs = (frame + BLACK).log()
        darkest = (frame.amin(1, keepdim=True) + BLACK).log()
        x = torch.cat([4 * frame - 2, logs + 1.5, 2 * (logs - log_mean), darkest + 2], 1)
        x = _pooled(self.pixels(x.contiguous(memory_format=torch.channels_last)), 2)
        statistics, levels = _mean_and_peak(x), []
        for down, refine in zip(self.down, self.refine, strict=True):
            x = down(x)
            x = x + refine(x)
            levels.append(x)
        scene = self.scene(torch.cat([statistics, _mean_and_peak(x)], 1))
        x = levels.pop() + scene[:, :, None, None]
        for narrow, merge in zip(self.narrow, self.merge, strict=True):
            x = levels.pop() + F.interpolate(narrow(x), scale_factor=2, mode="bilinear")
            x = x + merge(x)
        settings = self.local_head(x).to(frame.dtype) + self.scene_head(scene)[:, :, None, None]
        return _as_tones(settings / 4, log_mean)


def _as_tones(settings: Tensor, log_mean: Tensor) -> Tensor:
    """From amounts that can be learnt apart, each of which does nothing at 0."""
    haze, exposure, levelling, shoulder, balance, white, airlight, black = settings.split([1, 1, 1, 1, 3, 3, 3, 3], 1)
    transmitted = (-haze).clamp(-3, 1).exp()
    lift = exposure + balance - levelling * (log_mean + 0.8)  # a `levelling` of 1 gives every frame the same mean
    dark, bright = (transmitted * (-stops).clamp(-6, 3).exp() for stops in (lift, shoulder + white))
    veil = (1 - transmitted) * (USUAL_AIRLIGHT + airlight / 2) + dark * black / 4
    return torch.cat([veil, dark, bright], 1)
