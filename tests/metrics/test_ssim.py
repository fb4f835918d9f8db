import numpy as np
import pytest
import pytorch_msssim
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage.metrics import structural_similarity

from unmurk import UnmurkError
from unmurk.images import to_tensor
from unmurk.metrics.ssim import reference, ssim


def gaussian(x, y):
    return structural_similarity(
        x, y, channel_axis=0, data_range=1, gaussian_weights=True, sigma=1.5, use_sample_covariance=False
    )


def pooled(x, y):
    factor = max(1, round(min(x.shape[1:]) / 256))
    size = [int(side / factor) for side in x.shape[1:]]
    return pytorch_msssim.ssim(*(F.adaptive_avg_pool2d(torch.tensor(a)[None], size) for a in (x, y)), data_range=1)


def volume(x, y):
    def blur(a):
        return gaussian_filter(a, 1.5, mode="nearest", radius=5)

    mx, my = blur(x), blur(y)
    vx, vy, covariance = blur(x * x) - mx**2, blur(y * y) - my**2, blur(x * y) - mx * my
    return np.mean((2 * mx * my + 1e-4) * (2 * covariance + 9e-4) / ((mx**2 + my**2 + 1e-4) * (vx + vy + 9e-4)))


ORACLES = {
    "Gaussian": gaussian,
    "scikit-image": lambda x, y: structural_similarity(x, y, channel_axis=0, data_range=1),
    "pooled": pooled,
    "3-D": volume,
}


@pytest.mark.parametrize("variant", ORACLES)
@pytest.mark.parametrize("size", [(11, 11), (37, 23), (391, 403)])  # the last has several strips, and is pooled
def test_variant_matches_its_origin(make_pair, monkeypatch, variant, size):
    monkeypatch.setattr(reference, "STRIP_PIXELS", 2**16)
    x, y = map(to_tensor, make_pair(*size))
    expected = float(ORACLES[variant](x.double().numpy(), y.double().numpy()))
    assert ssim(x.double(), y.double(), variant) == pytest.approx(expected, abs=1e-6)  # the GPU's path
    monkeypatch.delattr(reference, "mean_ssim")  # so that only the kernel can answer
    assert ssim(x, y, variant) == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize("levels", [(1.0, 0.99), (0.9, 0.1), (0.02, 0.0), (1.0, 0.5)])
def test_flat_images_keep_their_accuracy_in_float32(levels):
    x, y = (level - 0.002 * torch.rand(3, 40, 40) for level in levels)
    assert ssim(x, y) == pytest.approx(gaussian(x.double().numpy(), y.double().numpy()), abs=2e-5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(11, 40), st.integers(11, 40), st.sampled_from([1, 3]), st.sampled_from(list(ORACLES)))
def test_symmetric_and_one_only_for_equal_images(height, width, channels, variant):
    x, y = torch.rand(2, channels, height, width)
    assert ssim(x, x, variant) == 1
    assert -1 < ssim(x, y, variant) == ssim(y, x, variant) < 1


def test_image_smaller_than_the_window_is_refused():
    with pytest.raises(UnmurkError, match="at least 11×11 pixels, not 30×10"):
        ssim(*torch.rand(2, 3, 10, 30))


@pytest.mark.gpu
@pytest.mark.parametrize("variant", ORACLES)
def test_gpu_matches_cpu(make_pair, variant):
    x, y = map(to_tensor, make_pair(391, 403))
    assert ssim(x.cuda(), y.cuda(), variant) == pytest.approx(ssim(x, y, variant), abs=5e-6)
