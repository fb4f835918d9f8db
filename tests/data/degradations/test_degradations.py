"""Each degradation against the physics that it claims, and all of them against their common contract."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from skimage import data
from skimage.color import rgb2xyz
from skimage.metrics import peak_signal_noise_ratio

from unmurk import DEGRADATIONS
from unmurk.data.degradations.base import to_linear, to_srgb
from unmurk.data.degradations.kernels import disc_kernel

NAMES = ["haze", "night_haze", "low_light", "motion_blur", "defocus_blur", "snow", "raindrops", "overcast"]
NAMES += ["varied_haze", "nightfall", "blank", "noise"]


@pytest.fixture(scope="module")
def photo():
    clean = data.coffee()[::2, ::2].astype(np.float32) / 255
    clean.flags.writeable = False
    return clean


def degrade(name, clean, seed=0, **arguments):
    return DEGRADATIONS[name](**arguments)(clean, np.random.default_rng(seed))


def flat(value, side=256):
    return np.full((side, side, 3), value, np.float32)


def luminance(image):
    """Linear light, by scikit-image's own sRGB curve."""
    return rgb2xyz(image.astype(np.float64))[..., 1]


@pytest.mark.parametrize("name", [*NAMES, "graded", "jpeg"])
@settings(max_examples=20, deadline=None, derandomize=True)
@given(height=st.integers(1, 70), width=st.integers(1, 70), seed=st.integers(0, 2**32))
def test_any_size_gives_a_float32_image_in_range(name, height, width, seed):
    clean = np.random.default_rng(seed).random((height, width, 3), np.float32).round(1)
    degraded = degrade(name, clean, seed)
    assert (degraded.shape, degraded.dtype) == (clean.shape, np.float32)
    assert 0 <= degraded.min() <= degraded.max() <= 1


@pytest.mark.parametrize("name", [*NAMES, "graded", "jpeg"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 40_000), (40_000, 1)])
def test_a_single_row_or_column(name, shape):
    degraded = degrade(name, np.full((*shape, 3), 0.5, np.float32))
    assert degraded.shape == (*shape, 3)
    assert np.isfinite(degraded).all()


@pytest.mark.parametrize("name", NAMES)
def test_the_seed_alone_decides_the_result(name, photo):
    first = degrade(name, photo, seed=1)
    assert not np.array_equal(first, degrade(name, photo, seed=2))
    assert np.array_equal(first, degrade(name, photo, seed=1))


@pytest.mark.parametrize("name", NAMES)
def test_defaults_do_visible_damage(name, photo):
    assert 5 < np.median([peak_signal_noise_ratio(photo, degrade(name, photo, seed)) for seed in range(5)]) < 30


@pytest.mark.parametrize(
    ("name", "argument", "values"),
    [
        ("haze", "density", (0.3, 1, 3)),
        ("low_light", "stops", (1, 3, 6)),
        ("motion_blur", "length", (3, 10, 30)),
        ("defocus_blur", "radius", (2, 5, 12)),
        ("snow", "density", (500, 3000, 20_000)),
        ("snow", "size", (1, 2, 5)),
        ("raindrops", "coverage", (0.02, 0.1, 0.5)),
    ],
)
def test_a_stronger_setting_does_more_damage(name, argument, values, photo):
    mild, medium, strong = (np.abs(degrade(name, photo, **{argument: value}) - photo).mean() for value in values)
    assert mild < medium < strong


def test_the_srgb_curve_is_the_standard_one():
    ramp = np.linspace(0, 1, 256, dtype=np.float32)[None, :, None].repeat(3, 2)
    np.testing.assert_allclose(to_linear(ramp)[..., 0], luminance(ramp), atol=1e-6)
    np.testing.assert_allclose(to_srgb(to_linear(ramp)), ramp, atol=1e-6)


def test_haze_follows_the_scattering_model(photo):
    """Under a black airlight I = J·t. So all channels share one t, and doubling β squares it."""
    scene = 0.1 + 0.9 * photo
    thin, thick = (degrade("haze", scene, density=density, airlight=0) / scene for density in (1, 2))
    assert np.ptp(thin, axis=2).max() < 1e-3
    np.testing.assert_allclose(thick, thin**2, atol=1e-3)
    assert np.exp(-1.001) < thin.min() < thin.max() < 1.001

    airlight = (degrade("haze", scene, density=2, airlight=0.8, tint=0) - scene * thick) / (1 - thick)
    np.testing.assert_allclose(airlight, 0.8, atol=0.06)


def test_haze_thickens_toward_the_horizon_and_less_across_a_crop():
    def top_minus_bottom(side):
        hazes = [degrade("haze", flat(0, side), seed) for seed in range(12)]
        return np.mean([haze[: side // 4].mean() - haze[-side // 4 :].mean() for haze in hazes])

    assert top_minus_bottom(600) > 0.2
    assert top_minus_bottom(64) < 0.08


@pytest.mark.parametrize("seed", range(3))
def test_glare_dims_the_airlight_by_at_most_its_share_and_blue_least(seed):
    even, glaring = (degrade("haze", flat(0, 600), seed, glare=glare) for glare in (0, 0.4))
    ratio = glaring[even.min(2) > 0.1] / even[even.min(2) > 0.1]
    assert 0.6 - 1e-3 < ratio.min() < 0.85
    assert 0.98 < ratio.max() < 1.001
    assert (ratio[:, 2] >= ratio[:, 0] - 1e-4).all()


def test_overcast_paints_its_share_from_the_top():
    skies = np.mean([degrade("overcast", flat(0, 600), seed, share=0.4).max(2) > 0.35 for seed in range(20)], 0)
    assert skies.mean() == pytest.approx(0.4, abs=0.08)
    assert skies[:30].mean() > 0.9
    assert not skies[-30:].any()


def test_night_haze_is_dark_uneven_and_lifts_the_blacks():
    dim, lit = (degrade("night_haze", flat(0.7, 600), ambient=ambient).mean() for ambient in (0.1, 1))
    assert dim < min(0.5, lit - 0.1)
    veil = degrade("night_haze", flat(0, 600)).mean(2)
    assert 0 < 4 * veil.min() < veil.max()


@pytest.mark.parametrize("level", [0.4, 0.9])
def test_low_light_has_the_mean_and_variance_of_counted_electrons(level):
    dark = degrade("low_light", flat(level), stops=3, full_well=8000, read_noise=5, unevenness=0, tint=0)
    electrons = 8000 * luminance(dark[..., :1].repeat(3, 2))
    expected = 8000 * luminance(flat(level, 1)).item() / 2**3
    assert electrons.mean() == pytest.approx(expected, rel=0.01)
    assert electrons.var() == pytest.approx(expected + 5**2, rel=0.04)


@pytest.mark.parametrize(("level", "stops_lost"), [(0.7, 5), (1, 2)])
def test_low_light_keeps_only_the_highlights_bright(level, stops_lost):
    dark = degrade("low_light", flat(level), stops=5, highlights=3, unevenness=0, tint=0)
    assert luminance(dark).mean() == pytest.approx(luminance(flat(level, 1)).item() / 2**stops_lost, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_motion_blur_keeps_a_point_s_light_and_place(seed):
    point = flat(0, 101)
    point[50, 50] = 1
    trail = luminance(degrade("motion_blur", point, seed, length=30, shake=2))
    assert trail.sum() == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(ndimage.center_of_mass(trail), (50, 50), atol=0.01)


def test_motion_blur_without_shake_is_a_line_of_the_given_length():
    point = flat(0, 101)
    point[50, 50] = 1
    trail = luminance(degrade("motion_blur", point, length=30, shake=0))
    across, along = np.linalg.eigvalsh(np.cov(np.indices(trail.shape).reshape(2, -1), aweights=trail.ravel(), ddof=0))
    assert along == pytest.approx(30**2 / 12, rel=0.02)
    assert across < 0.3


@pytest.mark.parametrize("radius", [2.5, 6, 11.3])
def test_the_defocus_kernel_is_a_disc(radius):
    assert 1 / disc_kernel(radius).max() == pytest.approx(np.pi * radius**2, rel=0.03)


def test_defocus_varies_over_the_photo_and_keeps_its_light():
    texture = np.random.default_rng(0).random((600, 600, 1), np.float32).repeat(3, 2)
    blurred = degrade("defocus_blur", texture, radius=8)
    contrast = blurred[..., 0].reshape(20, 30, 20, 30).std((1, 3))
    assert contrast.max() > 4 * contrast.min()
    assert luminance(blurred).mean() == pytest.approx(luminance(texture).mean(), rel=0.01)


def test_snow_has_the_stated_number_of_flakes_and_leaves_the_rest():
    snowy = degrade("snow", flat(0, 1000), density=400, size=2, streak=0)[..., 0]
    assert ndimage.label(snowy > 0.02)[1] == pytest.approx(400, rel=0.15)
    assert (snowy < 1e-4).mean() > 0.95


def test_raindrops_cover_the_stated_share():
    wet = [degrade("raindrops", flat(0, 600), seed, coverage=0.1, size=6, defocus=0) for seed in range(8)]
    assert (np.array(wet) > 0).mean() == pytest.approx(0.1, rel=0.25)


def test_a_raindrop_shows_the_sky_at_its_bottom():
    wet = degrade("raindrops", flat(0, 600), coverage=0.02, size=8, defocus=0)[..., 0]
    drops, count = ndimage.label(wet > 0)
    outline, light = (np.array(ndimage.center_of_mass(mass, drops, range(1, count + 1))) for mass in (wet > 0, wet))
    assert np.median(light[:, 0] - outline[:, 0]) > 1


def test_spared_highlights_stay_white_while_shadows_sink():
    quiet = {"stops": 4, "unevenness": 0, "tint": 0, "full_well": 1e12}
    assert degrade("low_light", flat(1), spared=1, **quiet).mean() == pytest.approx(1, abs=1e-3)
    dim, plain = (degrade("low_light", flat(0.1), spared=share, **quiet).mean() for share in (1, 0))
    assert plain < dim < 1.2 * plain


def test_grading_deepens_blacks_and_lifts_only_a_dim_photo(photo):
    assert np.quantile(degrade("graded", 0.1 + 0.9 * photo), 0.002) == 0
    assert degrade("graded", photo / 3, black=0, least_mean=0.4).mean() > 0.3
    np.testing.assert_allclose(degrade("graded", photo, black=0, least_mean=0.3), photo, atol=1e-6)


def test_varied_haze_spans_a_thin_veil_to_fog(photo):
    contrasts = [degrade("varied_haze", photo, seed).std() / photo.std() for seed in range(40)]
    assert min(contrasts) < 0.4 and max(contrasts) > 0.8


def test_jpeg_is_pillows(photo):
    Image.fromarray((photo * 255).round().astype(np.uint8)).save(file := io.BytesIO(), "jpeg", quality=20)
    np.testing.assert_allclose(degrade("jpeg", photo, quality=20) * 255, Image.open(file), atol=2)
