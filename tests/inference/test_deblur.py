import numpy as np
import pytest
import torch
from scipy import ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

import unmurk
from unmurk.inference.deblur.estimation import find_kernel

PHOTO = data.astronaut()[:300, 60:360]
DIAGONAL = np.eye(11) / 11


def blurred(photo, kernel):
    return ndimage.convolve(photo, kernel[:, :, None])


def test_the_kernel_is_found_and_divided_out():
    shaken = blurred(PHOTO, DIAGONAL)
    kernel = find_kernel(torch.from_numpy(shaken).float().mean(2) / 255).numpy()
    truth = np.pad(DIAGONAL, 10)
    assert (kernel * truth).sum() / np.linalg.norm(kernel) / np.linalg.norm(truth) > 0.7
    assert psnr(PHOTO, unmurk.load("deblur")(shaken)) > psnr(PHOTO, shaken) + 2


def test_a_large_photo_is_mended_at_the_working_size(monkeypatch):
    monkeypatch.setattr("unmurk.inference.deblur.WORKING_PIXELS", 300**2)
    large, shaken = (photo.repeat(2, 0).repeat(2, 1) for photo in (PHOTO, blurred(PHOTO, DIAGONAL)))
    assert psnr(large, unmurk.load("deblur")(shaken)) > psnr(large, shaken) + 1.5


def soft_background():
    photo = blurred(PHOTO, np.ones((9, 9)) / 81)
    photo[60:180, 100:220] = PHOTO[60:180, 100:220]
    return photo


@pytest.mark.parametrize(
    "make",
    [
        lambda: PHOTO,
        data.page,
        soft_background,
        lambda: blurred(PHOTO, np.ones((1, 71)) / 71),
        lambda: np.full((200, 200, 3), 90, np.uint8),
        lambda: PHOTO[:3, :5],
    ],
)
def test_what_is_sharp_or_beyond_help_comes_back_as_it_is(make):
    np.testing.assert_array_equal(unmurk.load("deblur")(photo := make()), photo)
