import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline
from torch import nn

import unmurk
from unmurk import UnmurkError
from unmurk.export import check_onnx, to_onnx
from unmurk.ops.curves import apply_curves, pixel_centres

PRESETS = ["dehaze", "lowlight", "detail"]


def trained_looking(preset, **arguments):
    net = unmurk.create("UnmurkNet", preset=preset, **arguments).eval().requires_grad_(False)
    for parameter in net.parameters():
        if not parameter.any():
            nn.init.normal_(parameter, std=0.2)
    return net


def centres(size):
    return pixel_centres(0, size, size, torch.device("cpu"))


@pytest.mark.parametrize("preset", PRESETS)
def test_it_starts_as_the_identity(preset):
    image = torch.rand(2, 3, 37, 50)
    torch.testing.assert_close(unmurk.create("UnmurkNet", preset=preset)(image), image)


def test_curves_follow_their_equation_with_scipys_spline():
    image, tones = torch.rand(1, 3, 23, 31), 0.2 + torch.rand(1, 9, 8, 8)

    def weights(size):
        bell = BSpline.basis_element(np.arange(-2, 3), extrapolate=False)
        values = np.nan_to_num(bell((np.arange(size)[:, None] + 0.5) * 8 / size - (np.arange(8) + 0.5)))
        return values / values.sum(1, keepdims=True)

    veil, dark, bright = np.split(weights(23) @ tones[0].double().numpy() @ weights(31).T, 3)
    x = image[0].double().numpy()
    expected = (x - veil) / ((1 - x) * dark + x * bright)
    np.testing.assert_allclose(apply_curves(image, tones, centres(23), centres(31))[0][0], expected, atol=1e-5)


def test_tones_can_undo_haze_exactly():
    scene, airlight, transmitted = torch.rand(1, 3, 9, 9), torch.tensor([0.7, 0.8, 0.9]), 0.4
    hazy = scene * transmitted + airlight[:, None, None] * (1 - transmitted)
    tones = torch.cat([airlight * (1 - transmitted), torch.full((6,), transmitted)])[None, :, None, None]
    torch.testing.assert_close(trained_looking("dehaze").apply_tones(hazy, tones.expand(1, 9, 16, 16)), scene)


@pytest.mark.parametrize("detail", [(), (8,), (8, 8), (8, 8, 8), (4, 4, 4, 4)])
def test_pieces_leave_no_seam(detail, monkeypatch):
    net, image = trained_looking("lowlight", detail=detail).double(), torch.rand(1, 3, 131, 150).double()
    whole = net(image)
    assert (whole - image).abs().mean() > 0.01
    monkeypatch.setattr("unmurk.archs.unmurknet.network.CPU_PIECE_SIDE", 40)
    monkeypatch.setattr("unmurk.archs.unmurknet.network.PIECE_IN_REACHES", 0)
    assert len(list(net.pieces(image, net.tones(image)))) >= 9
    torch.testing.assert_close(net(image), whole, atol=1e-12, rtol=0)


@pytest.mark.parametrize("colour", [(0, 0, 0), (0.5, 0.5, 0.5), (0.9, 0.3, 0.1)])
def test_the_tones_of_a_flat_colour_are_flat_whatever_the_weights(colour):
    restored = trained_looking("dehaze")(torch.tensor(colour).float()[None, :, None, None].expand(1, 3, 70, 90))
    assert (restored.amax((2, 3)) - restored.amin((2, 3))).max() < 1e-5


def test_a_crop_in_training_gets_what_it_gets_in_the_whole_image():
    net, image = trained_looking("lowlight"), torch.rand(1, 3, 384, 384) * torch.linspace(0, 1, 384)
    place = torch.tensor([[40, 200, 136, 296]]) / 384
    crop, frame = net(image[:, :, 40:136, 200:296], nn.functional.avg_pool2d(image, 6), place)
    inner = slice(net.reach, -net.reach)
    torch.testing.assert_close(crop[:, :, inner, inner], net(image)[:, :, 40:136, 200:296][:, :, inner, inner])
    assert frame.shape == (1, 3, 64, 64)


def test_onnx_agrees_with_the_net_in_pieces(monkeypatch):
    monkeypatch.setattr("unmurk.archs.unmurknet.network.CPU_PIECE_SIDE", 40)
    net = trained_looking("lowlight", context=[8], grid=16, detail=[8])
    assert check_onnx(to_onnx(net), net) < 1e-4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"preset": "lowlite"}, "lowlight"),
        ({"context": [], "detail": []}, "widths"),
        ({"grid": 5}, "grid"),
        ({"frame_side": 70}, "multiple of"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(UnmurkError, match=message):
        unmurk.create("UnmurkNet", **arguments)
