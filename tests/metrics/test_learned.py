import sys
from importlib import resources
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

from unmurk import UnmurkError
from unmurk.images import read_rgb, to_tensor
from unmurk.metrics.scoring import Scorer

ALEXNET_FILE = "alexnet-owt-7be5be79.pth"
# Index in torchvision's `features`: output channels, input channels, kernel, stride, padding.
ALEXNET = {
    0: (64, 3, 11, 4, 2),
    3: (192, 64, 5, 1, 2),
    6: (384, 192, 3, 1, 1),
    8: (256, 384, 3, 1, 1),
    10: (256, 256, 3, 1, 1),
}


def scorer_of(kind, folder):
    return Scorer("oknet", {"m": {"type": kind, "weights": str(folder)}})


def lpips_equation(images, trunk):
    linear = torch.load(resources.files("lpips") / "weights/v0.1/alex.pth", map_location="cpu", weights_only=False)
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    x, total = (images.double() - mean) / deviation, 0
    for layer, (index, (*_, stride, padding)) in enumerate(ALEXNET.items()):
        x = F.max_pool2d(x, 3, 2) if layer in (1, 2) else x
        x = F.conv2d(x, *(trunk[f"features.{index}.{part}"].double() for part in ("weight", "bias")), stride, padding)
        x = x.relu()
        a, b = F.normalize(x, dim=1)
        total += ((a - b) ** 2 * linear[f"lin{layer}.model.1.weight"][0]).sum(0).mean()
    return float(total)


def test_lpips_follows_its_equation_with_the_alexnet_in_the_folder(make_pair, tmp_path):
    pytest.importorskip("lpips")
    trunk = {}
    for index, (outputs, inputs, size, *_) in ALEXNET.items():
        trunk |= torch.nn.Conv2d(inputs, outputs, size).state_dict(prefix=f"features.{index}.")
    torch.save(trunk, tmp_path / ALEXNET_FILE)
    images = torch.stack([to_tensor(image) for image in make_pair(64, 70)]).clamp(0, 1)
    random_state = torch.get_rng_state()
    scorer = scorer_of("LPIPS", tmp_path)
    assert torch.equal(random_state, torch.get_rng_state())
    assert scorer.score(*images)["m"] == pytest.approx(lpips_equation(images, trunk), rel=1e-4)


def test_missing_library_names_its_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pyiqa", None)
    with pytest.raises(UnmurkError, match=r"\[iqa\]"):
        scorer_of("ILNIQE", tmp_path)


def test_weights_must_exist_and_hold_only_tensors(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pyiqa", SimpleNamespace())
    with pytest.raises(UnmurkError, match=r"has no brisque_svm_weights\.pth"):
        scorer_of("BRISQUE", tmp_path)
    torch.save(SimpleNamespace(), tmp_path / "brisque_svm_weights.pth")
    with pytest.raises(UnmurkError, match="holds more than tensors"):
        scorer_of("BRISQUE", tmp_path)


@pytest.mark.parametrize(("name", "official"), [("I03", 113.48), ("I08", 22.45)])
def test_ilniqe_is_near_the_official_score(real_data, name, official):
    pytest.importorskip("pyiqa")
    image = to_tensor(read_rgb(real_data / f"metrics/tid2013/dist/{name}.bmp"))
    assert scorer_of("ILNIQE", real_data / "metrics/ilniqe").score(image)["m"] == pytest.approx(official, rel=0.04)
