"""The modes `reduced`, `toned` and `patches`, which show a net about as many pixels as a training crop has."""

import numpy as np
import pytest
import torch
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr
from torch import nn

import unmurk
from unmurk import UnmurkError
from unmurk.inference import reduced
from unmurk.inference.restorer import Restorer

CROP = {"crop_size": 64}


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.sizes = function, []

    def forward(self, image):
        self.sizes.append(image.shape[2:])
        return self.function(image)


def transmission(height):
    return 0.3 + 0.6 * (np.arange(height, dtype=np.float32)[:, None] + 0.5) / height


def test_a_small_copy_is_enough_to_remove_haze_from_the_finest_detail():
    clean = data.astronaut() / np.float32(255)
    hazy = 0.9 + (clean - 0.9) * transmission(512)[..., None]
    exact = Apply(lambda image: 0.9 + (image - 0.9) / torch.from_numpy(transmission(image.shape[2])))
    restored = Restorer(exact, CROP, mode="reduced")(hazy)
    assert exact.sizes == [(96, 96)]
    assert psnr(clean, restored) > 38  # merely enlarging the small result gives 23


@pytest.mark.parametrize("mode", ["reduced", "toned", "patches"])
@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(1, 1, 3), (101, 131), (1, 9300, 3), (9300, 1, 2), (131, 101, 4)])
def test_a_net_that_changes_nothing_gives_the_image_back(noise, shape, dtype, mode):
    image = noise(*shape, dtype=dtype)[::-1, ::-1]
    restored = Restorer(nn.Identity(), CROP, mode=mode)(image)
    assert restored.dtype == image.dtype
    np.testing.assert_allclose(restored, image, atol=1e-3 if dtype == "f2" else 1e-6)


@pytest.mark.parametrize("dtype", [">u2", "f2", "f8"])
def test_the_small_copy_is_the_mean_of_blocks_in_any_dtype(noise, dtype):
    image = noise(40, 40, 3, dtype=dtype)
    means = image.astype(float).reshape(10, 4, 10, 4, 3).mean((1, 3)) / (65535 if dtype == ">u2" else 1)
    np.testing.assert_allclose(reduced.reduce(image, 10)[0].permute(1, 2, 0), means, atol=1e-4)


@pytest.mark.parametrize("fits", [True, False])
def test_toned_has_the_full_size_detail_and_the_small_copy_s_exposure(fits):
    """This net removes the noise, which is all in red, but overexposes anything larger than the small copy."""
    clean = data.camera()[:384, :384, None].repeat(3, 2) / np.float32(400)
    noisy = clean.copy()
    noisy[..., 0] = np.random.default_rng(0).random((384, 384))
    net = Apply(lambda image: image[:, [1, 1, 1]] * (1 if image.shape[2] <= 96 else 1.5))
    restore = Restorer(net, CROP, mode="toned")
    if not fits:
        restore.pixels_that_fit, restore.tile = 256**2, 256
    assert psnr(clean, restore(noisy)) > 40
    assert max(map(max, net.sizes)) == (384 if fits else 256)


def test_bands_leave_no_trace(monkeypatch):
    restore = Restorer(Apply(torch.square), CROP, mode="reduced")
    image = data.chelsea() / np.float32(255)
    monkeypatch.setattr(reduced, "BAND_PIXELS", 10**9)
    at_once = restore(image)
    monkeypatch.setattr(reduced, "BAND_PIXELS", 7 * image.shape[1])
    np.testing.assert_allclose(restore(image), at_once, atol=1e-6)


def test_reduced_refuses_a_net_that_enlarges(make_weights, noise):
    with pytest.raises(UnmurkError, match="enlarges"):
        unmurk.load(make_weights(scale=2), mode="reduced")(noise(400, 400, 3))


def test_patches_are_crop_sized_and_have_no_guide():
    image = np.full((96, 400, 3), 0.2, np.float32)
    image[:, 200:] = 0.8
    net = Apply(lambda patch: patch - patch.mean() + 0.5)
    restored = Restorer(net, CROP, mode="patches")(image)
    assert max(map(max, net.sizes)) == 96
    np.testing.assert_allclose(restored[:, [0, -1]], 0.5, atol=1e-6)


@pytest.mark.parametrize("mode", ["reduced", "toned", "patches"])
def test_the_weights_choice_holds_for_an_image_that_would_not_fit(mode):
    assert Restorer(nn.Identity(), CROP | {"inference": mode}).mode_for(15_000, 15_000) == mode
    assert Restorer(nn.Identity(), {"crop_size": 10**6, "inference": mode}).mode_for(15_000, 15_000) == "tiled"


def test_the_mode_scales_reaches_what_is_too_large_for_the_net(monkeypatch):
    class RemovesSpots(torch.nn.Module):  # of up to four pixels
        def forward(self, x):
            return torch.nn.functional.max_pool2d(-torch.nn.functional.max_pool2d(-x, 5, 1, 2), 5, 1, 2)

    monkeypatch.setattr("unmurk.inference.restorer.COARSE_SIDE", 32)
    image = np.full((128, 128, 3), 50, np.uint8)
    image[40:52, 40:52] = image[99, 99] = 200
    assert Restorer(RemovesSpots(), mode="whole")(image)[46, 46, 0] == 200
    assert np.abs(Restorer(RemovesSpots(), mode="scales")(image) - 50.0).max() < 10
    assert Restorer(RemovesSpots(), mode="scales").mode_for(60, 60) == "whole"
