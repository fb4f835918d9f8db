import numpy as np
import pytest
import torch
from torch import nn

import unmurk
from unmurk import UnmurkError
from unmurk.cli import main
from unmurk.images import read_photo, to_tensor, write_image
from unmurk.inference.restorer import Restorer


@pytest.fixture
def net(monkeypatch):
    monkeypatch.setattr("unmurk.archs.unmurknet.network.CPU_PIECE_SIDE", 64)
    net = unmurk.create("UnmurkNet").eval().requires_grad_(False)
    for parameter in net.parameters():
        if not parameter.any():
            nn.init.normal_(parameter, std=0.2)
    return net


@pytest.mark.parametrize("options", [{}, {"tile": 96}, {"mode": "local"}])
@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "f2", "f8"])
def test_restoring_gives_the_nets_own_picture(net, noise, dtype, options):
    image = noise(130, 150, 3, dtype=dtype)[::-1]
    image.flags.writeable = False
    restored = Restorer(net, device="cpu", **options)(image)
    assert restored.dtype == image.dtype
    expected = net(to_tensor(image)[None])[0].clamp(0, 1)
    torch.testing.assert_close(to_tensor(restored), expected, atol=0.501 / 255 if dtype == "u1" else 3e-4, rtol=0)


def test_grey_and_alpha_keep_their_channels(net, noise):
    image, restore = noise(20, 30, 2), Restorer(net)
    expected = restore(image[:, :, [0, 0, 0]]) @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(restore(image), np.dstack([expected, image[:, :, 1]]), atol=1)


def test_tones_can_be_taken_and_applied_apart(net, noise):
    restore, image = Restorer(net), noise(40, 50, 3)
    np.testing.assert_array_equal(restore(image, restore.tones(image)), restore(image))
    assert not np.array_equal(restore(image, restore.tones(noise(9, 9, 3) // 20)), restore(image))


def test_tones_are_never_ignored(net, inverter, noise):
    image = noise(20, 20, 3)
    tones = Restorer(net).tones(image)
    for restore in (
        Restorer(inverter()),
        Restorer(net, ensemble=True),
        Restorer(unmurk.create("UnmurkNet", context=[])),
    ):
        with pytest.raises(UnmurkError, match="tones"):
            restore(image, tones)
    with pytest.raises(UnmurkError, match="no tones"):
        Restorer(inverter()).tones(image)
    with pytest.raises(UnmurkError, match="NaN"):
        Restorer(net)(image, tones * torch.nan)


@pytest.mark.parametrize("strength", [0, 0.25, 1])
def test_strength_is_the_share_of_the_change(make_weights, noise, strength):
    image = noise(400, 401, 4)
    expected = image + strength * (255 - 2.0 * image) * [1, 1, 1, 0]
    np.testing.assert_allclose(unmurk.load(make_weights(), strength=strength)(image), expected, atol=0.501)


@pytest.mark.parametrize("strength", [-0.1, 50, float("nan")])
def test_a_strength_out_of_range_is_refused(inverter, strength):
    with pytest.raises(UnmurkError, match="between 0 and 1"):
        Restorer(inverter(), strength=strength)


def test_another_strength_replaces_the_result(make_weights, noise, tmp_path):
    write_image(tmp_path / "a.png", image := noise(9, 9, 3))
    command = ["restore", str(tmp_path / "a.png"), "-o", str(tmp_path / "out"), "--model", str(make_weights())]
    for words, expected in (([], 255 - image), (["--strength", "0"], image)):
        assert main([*command, *words]) == 0
        np.testing.assert_array_equal(read_photo(tmp_path / "out/a.png").pixels, expected)
