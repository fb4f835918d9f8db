import json
import os

import pytest
import safetensors.torch
import torch
from torch import nn

import unmurk
from unmurk import ARCHITECTURES, UnmurkError, weights
from unmurk.weights import Weights, find_weights, load_weights, save_weights


@ARCHITECTURES.register()
class WeightsTestStack(nn.Sequential):
    def __init__(self, width=3, depth=2):
        super().__init__(*(nn.Conv2d(width, width, 3, padding=1) for _ in range(depth)))


NETWORK = {"type": "WeightsTestStack"}


@pytest.fixture
def tensors():
    return WeightsTestStack().state_dict()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.safetensors"


def test_format_1_opens(path, tensors):
    header = '{"format_version": 1, "network": {"type": "WeightsTestStack", "depth": 2}, "details": {"ema": true}}'
    safetensors.torch.save_file(tensors, path, {"unmurk": header})
    loaded = load_weights(path)
    assert loaded.details == {"ema": True} and json.loads(loaded.header()).items() > json.loads(header).items()
    torch.testing.assert_close(loaded.build().state_dict(), tensors, atol=0, rtol=0)


def test_a_file_with_a_zeroed_stretch_is_refused(path, tensors):
    save_weights(Weights(NETWORK, tensors), path)
    path.write_bytes(path.read_bytes()[:-100] + bytes(100))
    with pytest.raises(UnmurkError, match=r"net\.safetensors.*checksum"):
        load_weights(path)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions_run_in_float32(path, tensors, dtype):
    save_weights(Weights(NETWORK, {name: tensor.to(dtype) for name, tensor in tensors.items()}), path)
    torch.testing.assert_close(load_weights(path).build().state_dict(), tensors, atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("{", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "header needs"),
        ('{"format_version": 2}', "Upgrade unmurk"),
        ('{"format_version": "1", "network": {"type": "A"}, "details": {}}', "header needs"),
        ('{"format_version": 1, "network": {"type": 3}, "details": {}}', "header needs"),
        ('{"format_version": 1, "network": {"type": "A"}, "details": null}', "header needs"),
    ],
    ids=lambda text: text[:40],
)
def test_malformed_headers(path, tensors, header, message):
    safetensors.torch.save_file(tensors, path, {"unmurk": header})
    with pytest.raises(UnmurkError, match=rf"net\.safetensors.*{message}"):
        load_weights(path)


@pytest.mark.parametrize(
    ("arguments", "changes", "message"),
    [
        ({"type": "WeightsTestStak"}, {}, "Did you mean"),
        ({"depth": 3}, {}, "do not fit"),
        ({"width": 4}, {}, "do not fit"),
        ({"width": 10_000}, {}, "far larger"),
        ({"depth": 10**9}, {}, "far larger"),
        ({"width": "wide"}, {}, "Cannot build"),
        ({}, {"0.bias": torch.tensor([0, torch.nan, 0])}, "'0.bias' holds NaN"),
        ({}, {"0.bias": torch.zeros(3, dtype=torch.int8)}, "int8"),
    ],
)
def test_weights_that_do_not_make_a_net(path, tensors, arguments, changes, message):
    save_weights(Weights(NETWORK | arguments, tensors | changes), path)
    with pytest.raises(UnmurkError, match=rf"net\.safetensors.*{message}"):
        unmurk.load(path)


def test_a_truncated_file(path, tensors):
    save_weights(Weights(NETWORK, tensors), path)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(UnmurkError, match="truncated"):
        load_weights(path)


def test_a_pth_with_our_header_rebuilds_and_one_without_is_foreign(tmp_path, tensors):
    torch.save({"params": {}, "params_ema": tensors, "unmurk": Weights(NETWORK, tensors).header()}, tmp_path / "a.pth")
    torch.testing.assert_close(load_weights(tmp_path / "a.pth").build().state_dict(), tensors)
    torch.save({"epoch": 3, "state_dict": tensors}, tmp_path / "b.ckpt")
    foreign = load_weights(tmp_path / "b.ckpt")
    assert foreign.network == {"type": "Spandrel"} and foreign.tensors.keys() == tensors.keys()


def test_a_pth_never_runs_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"params": MakesAFolder()}, tmp_path / "a.pth")
    with pytest.raises(UnmurkError, match=r"a\.pth.*could run code"):
        load_weights(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


def test_shipped_names(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "SHIPPED", tmp_path)
    (tmp_path / "lowlight.safetensors").touch()
    assert find_weights("lowlight") == tmp_path / "lowlight.safetensors"
    for name, message in [("lowlite", "Did you mean 'lowlight'"), ("a/b.pth", "not exist"), (tmp_path, "a folder")]:
        with pytest.raises(UnmurkError, match=message):
            find_weights(name)
