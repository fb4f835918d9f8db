"""A plugin with a net and a dataset that are quick, and that use everything an inexact resume would get wrong."""

import os
import random
import signal
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from unmurk import ARCHITECTURES, DATASETS, LOSSES, Traits


@ARCHITECTURES.register()
class TrainerTestNet(nn.Module):
    traits = Traits(size_multiple=2)

    def __init__(self, width: int = 4, noisy: bool = True):
        """`noisy` adds dropout and batch statistics, which differ between one process and two."""
        super().__init__()
        self.checkpointing = False
        middle = [nn.BatchNorm2d(width), nn.Dropout(0.2)] if noisy else []
        self.body = nn.Sequential(nn.Conv2d(3, width, 2, 2), *middle, nn.Tanh(), nn.ConvTranspose2d(width, 3, 2, 2))

    def forward(self, x):
        return x + (checkpoint(self.body, x, use_reentrant=False) if self.checkpointing else self.body(x))


@DATASETS.register()
class TrainerTestSet:
    def __init__(self, opt):
        self.opt = opt

    def __len__(self):
        return self.opt.get("images", 8)

    def __getitem__(self, index):
        if Path(f"unreadable-{index}").exists():
            raise OSError("the share is gone")
        side = self.opt.get("side", 13)
        clean = torch.rand(3, side, side, generator=torch.Generator().manual_seed(index)) * 0.8
        degraded = clean + 0.1 + 0.03 * (random.random() + np.random.rand() + torch.rand(()))
        if index in self.opt.get("nan_in_lq", []):
            degraded[0, 0, 0] = torch.nan
        if index in self.opt.get("nan_in_gt", []):
            clean[0, 0, 0] = torch.nan
        return {"lq": degraded, "gt": clean, "lq_path": f"{index}.png", "gt_path": f"{index}.png"}


@LOSSES.register()
class TrainerTestLoss(nn.Module):
    """Mean squared error. With TRAINER_TEST_SIGNAL=SIGTERM:5, its fifth call sends that signal to its own job."""

    def __init__(self, loss_weight: float = 1, broken: str = ""):
        super().__init__()
        self.loss_weight, self.broken, self.calls = loss_weight, broken, 0

    def forward(self, output, target):
        self.calls += 1
        name, _, call = os.environ.get("TRAINER_TEST_SIGNAL", "").partition(":")
        if call == str(self.calls):
            assert os.getpgid(0) == os.getpid(), "only a job with its own process group may be signalled"
            os.killpg(0, getattr(signal, name))
        loss = self.loss_weight * (output - target).square().mean()
        if self.broken == "gradient":
            return loss + (output * 0).abs().sqrt().mean()
        return loss * torch.nan if self.broken == "value" else loss


@LOSSES.register()
class TrainerTestLearntLoss(nn.Module):
    """A Gaussian likelihood with a learnt spread, seen through a judge that must stay as it is."""

    def __init__(self):
        super().__init__()
        self.log_variance = nn.Parameter(torch.zeros(()))
        self.judge = nn.Conv2d(3, 3, 1).eval()

    def forward(self, output, target):
        return (self.judge(output) - self.judge(target)).square().mean() / self.log_variance.exp() + self.log_variance


@ARCHITECTURES.register()
class TrainerTestScales(TrainerTestNet):
    def __init__(self):
        super().__init__(noisy=False)
        self.coarse = nn.Conv2d(3, 3, 2, 2)

    def forward(self, x):
        return [super().forward(x), self.coarse(x)]


@LOSSES.register()
class TrainerTestListLoss(nn.Module):
    def forward(self, outputs, target):
        return (outputs[0] - target).abs().mean() + outputs[1].square().mean()
