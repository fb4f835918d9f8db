import huggingface_hub
import numpy as np
import pytest
import pytorch_msssim
import torch
from safetensors.torch import load_file
from skimage.metrics import peak_signal_noise_ratio
from torchvision.models import vgg

import unmurk
from unmurk import UnmurkError


def build(name, **arguments):
    return unmurk.LOSSES.find(name)(**arguments)


def torchvision_features(path, configuration, positions, image):
    """Activations of torchvision's own VGG, in float64."""
    features = vgg.make_layers(vgg.cfgs[configuration]).double()
    features.load_state_dict({name.removeprefix("features."): value for name, value in load_file(path).items()})
    return [features[: position + 1](image.double()) for position in positions]


@pytest.fixture
def images():
    return torch.rand(3, 2, 3, 17, 20).unbind()


@pytest.mark.parametrize(("orthonormal", "scale"), [(False, 1), (True, (17 * 20) ** -0.5)])
def test_fft_loss(images, orthonormal, scale):
    output, target, _ = images
    difference = np.fft.fft2(output.double().numpy()) - np.fft.fft2(target.double().numpy())
    expected = 0.1 * scale * np.abs([difference.real, difference.imag]).mean()
    assert build("FFTL1Loss", loss_weight=0.1, orthonormal=orthonormal)(output, target).item() == pytest.approx(
        expected
    )


def test_smooth_l1_through_basicsr():
    from basicsr.losses import build_loss

    loss = build_loss({"type": "SmoothL1Loss", "loss_weight": 2})
    assert loss(torch.tensor([0.5, -3.0]), torch.zeros(2)).item() == pytest.approx(0.125 + 2.5)


@pytest.mark.parametrize(
    ("backbone", "configuration", "positions"), [("vgg19", "E", (1, 6, 11, 20, 29)), ("vgg16", "D", (1, 6, 11, 18, 25))]
)
def test_contrastive_loss_and_its_gradient(images, vgg_file, backbone, configuration, positions):
    path, output = vgg_file(backbone), images[0].requires_grad_()
    features = [torchvision_features(path, configuration, positions, image) for image in images]
    expected = 0.05 * sum(
        (anchor - clean).abs().mean() / ((anchor - degraded).abs().mean() + 1e-7) / divisor
        for divisor, anchor, clean, degraded in zip((32, 16, 8, 4, 1), *features, strict=True)
    )
    found = build("ContrastiveVGGLoss", loss_weight=0.05, backbone=backbone, weights=str(path))(*images)
    assert found.item() == pytest.approx(expected.item(), rel=1e-4)
    ours, exact = (torch.autograd.grad(loss, output)[0] for loss in (found, expected))
    assert (ours - exact).norm() < 1e-3 * exact.norm()


def test_contrastive_loss_is_usable_when_the_output_equals_the_input(images, vgg_file):
    loss = build("ContrastiveVGGLoss", backbone="vgg16", weights=str(vgg_file("vgg16")))
    clean, degraded, _ = images
    output = degraded.clone().requires_grad_()
    value = loss(output, clean, degraded)
    value.backward()
    assert 0 < value < 200
    assert output.grad.abs().max() < 100  # far from overflow in float16
    assert (output.grad * (degraded - clean)).sum() > 0  # descent moves towards the clean image
    assert loss(output - 0.05 * output.grad.sign(), clean, degraded) < value
    assert loss(clean, clean, clean) == 0


def test_perceptual_loss(images, vgg_file):
    path = vgg_file("vgg16")
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    ours, theirs = (torchvision_features(path, "D", (3, 8, 15), (image - mean) / deviation) for image in images[:2])
    expected = 0.01 * sum((a - b).square().mean() for a, b in zip(ours, theirs, strict=True)) / 3
    loss = build("VGGPerceptualLoss", loss_weight=0.01, weights=str(path))
    assert loss(*images[:2]).item() == pytest.approx(expected.item(), rel=1e-4)
    assert not any(parameter.requires_grad for parameter in loss.parameters())


def test_weights_come_from_the_hub_or_a_torchvision_file(images, vgg_file, monkeypatch, tmp_path):
    torch.save(load_file(vgg_file("vgg16")), tmp_path / "vgg16.pth")
    hub = {("timm/vgg16.tv_in1k", "model.safetensors"): vgg_file("vgg16")}
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *key: hub[key])
    from_file = build("VGGPerceptualLoss", weights=str(tmp_path / "vgg16.pth"))
    assert build("VGGPerceptualLoss")(*images[:2]) == from_file(*images[:2])


def test_a_failed_download_says_what_to_do(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(UnmurkError, match=r"timm/vgg19.tv_in1k.*`weights: .*backbone: vgg16"):
        build("ContrastiveVGGLoss")


def test_wrong_weights_are_refused(vgg_file, tmp_path):
    (tmp_path / "notes.pth").write_text("not weights")
    for path, message in [
        (vgg_file("vgg19"), "does not hold vgg16"),  # its first layers would load without complaint
        (tmp_path / "missing.safetensors", "Cannot read"),
        (tmp_path / "notes.pth", "Cannot read"),
    ]:
        with pytest.raises(UnmurkError, match=message):
            build("VGGPerceptualLoss", weights=str(path))


def test_a_crop_too_small_for_vgg_is_named(vgg_file):
    loss = build("ContrastiveVGGLoss", backbone="vgg16", weights=str(vgg_file("vgg16")))
    with pytest.raises(UnmurkError, match="at least 16"):
        loss(*torch.rand(3, 1, 3, 8, 8))


def test_psnr_loss_is_minus_the_mean_score(images):
    output, target, _ = images
    scores = [peak_signal_noise_ratio(a.numpy(), b.numpy(), data_range=1) for a, b in zip(target, output, strict=True)]
    assert build("PSNRLoss", loss_weight=2)(output, target).item() == pytest.approx(-2 * np.mean(scores), rel=1e-5)
    assert build("PSNRLoss", ceiling=30)(target, target).item() == pytest.approx(-30)


def test_ssim_loss_matches_pytorch_msssim(images):
    output, target = images[0], images[0].lerp(images[1], 0.3)
    expected = 1 - pytorch_msssim.ssim(output.double(), target.double(), data_range=1)
    assert build("SSIMLoss")(output, target).item() == pytest.approx(expected.item(), abs=1e-5)
