"""Apple's GPU is simulated: the copy of the net that goes there can tell that it is one."""

import numpy as np
import pytest
import torch
from torch import nn

from unmurk.inference import restorer


class Net(nn.Module):
    def __init__(self, fault):
        super().__init__()
        self.white, self.fault, self.original = nn.Parameter(torch.ones(())), fault, id(self)

    def forward(self, x):
        if id(self) == self.original:
            PASSES.append(("cpu", x.shape[3]))
            return self.white - x
        if self.fault == "raises" or (self.fault == "raises when large" and x.shape[3] > 64):
            raise NotImplementedError("no such operator")
        PASSES.append(("gpu", x.shape[3]))
        return self.white - x + 0.01 * (self.fault == "is wrong")


PASSES = []


@pytest.mark.parametrize("fault", [None, "raises", "raises when large", "is wrong"])
def test_the_picture_is_right_whatever_the_gpu_does(fault, monkeypatch, noise, caplog):
    monkeypatch.setattr(restorer, "apple_gpu", lambda: torch.device("cpu"))
    monkeypatch.setattr("unmurk.support.devices.cuda_works", lambda: False)
    model, image = restorer.Restorer(Net(fault)), noise(70, 90, 3)
    for _ in range(2):
        np.testing.assert_array_equal(model(image), ~image)
    assert PASSES[-1] == ("cpu" if fault else "gpu", 90)
    assert caplog.text.count("The CPU takes over") == bool(fault)
    restorer.Restorer(Net(None), device="cpu")(image)
    assert PASSES[-1] == ("cpu", 90)
