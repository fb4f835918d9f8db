"""The wavelet transforms against PyWavelets and pytorch_wavelets."""

from importlib.util import find_spec

import numpy as np
import pytest
import pywt
import torch

from unmurk.errors import UnmurkError
from unmurk.ops.backends import use_backend
from unmurk.ops.wavelet import dwt, iwt
from unmurk.support.libraries import import_pytorch_wavelets

BACKENDS = [
    "reference",
    "numba",
    pytest.param("triton", marks=pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")),
]
FAMILIES = ["db1", "db2", "sym5", "coif3", "bior2.4", "rbio3.1"]


def device_for(backend):
    return "cuda" if backend == "triton" and torch.cuda.is_available() else "cpu"


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("shape", [(1, 1, 2, 2), (2, 3, 6, 10), (1, 37, 4, 30)])
def test_haar_and_its_gradient_equal_pytorch_wavelets(backend, shape, kernel):
    x = torch.randn(shape, requires_grad=True)
    low, (high,) = import_pytorch_wavelets().DWTForward(wave="haar")(x)
    expected = torch.cat([low, *high.unbind(2)], 1)
    grad = torch.randn_like(expected)
    with use_backend(backend):
        bands = dwt(x.to(device_for(backend))).cpu()
    torch.testing.assert_close(bands, expected)
    torch.testing.assert_close(torch.autograd.grad(bands, x, grad), torch.autograd.grad(expected, x, grad))


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_inverse_and_its_gradient_equal_pytorch_wavelets(backend, kernel):
    bands = torch.randn(2, 4 * 19, 3, 5, requires_grad=True)
    low, *high = bands.chunk(4, 1)
    expected = import_pytorch_wavelets().DWTInverse(wave="haar")((low, [torch.stack(high, 2)]))
    grad = torch.randn_like(expected)
    with use_backend(backend):
        x = iwt(bands.to(device_for(backend))).cpu()
    torch.testing.assert_close(x, expected)
    torch.testing.assert_close(torch.autograd.grad(x, bands, grad), torch.autograd.grad(expected, bands, grad))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_haar_keeps_the_dtype(dtype):
    x = torch.randn(1, 20, 4, 6).to(dtype)
    torch.testing.assert_close(dwt(x), dwt(x.double()).to(dtype))


@pytest.mark.parametrize("wavelet", FAMILIES)
@pytest.mark.parametrize("size", [(2, 4), (24, 38)], ids=["shorter than the filter", "longer"])
def test_other_families_equal_pywavelets_and_invert(wavelet, size):
    x = torch.randn(2, 3, *size, dtype=torch.float64)
    low, high = pywt.dwt2(x.numpy(), wavelet, "periodization")
    bands = dwt(x, wavelet)
    torch.testing.assert_close(bands, torch.from_numpy(np.concatenate([low, *high], 1)))
    torch.testing.assert_close(iwt(bands, wavelet), x)


@pytest.mark.parametrize("wavelet", ["db2", "bior2.4"])
@pytest.mark.parametrize("transform", [dwt, iwt])
def test_other_families_have_right_gradients_even_under_autocast(wavelet, transform):
    x = torch.randn(1, 4, 2, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: transform(x, wavelet), x, fast_mode=True)
    with torch.autocast("cpu", torch.bfloat16):
        y = transform(x.float(), wavelet)
    found, expected = (torch.autograd.grad(output.sin().sum(), x) for output in (y, transform(x, wavelet)))
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-5)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="even"):
        dwt(torch.zeros(1, 1, 3, 4))
    with pytest.raises(ValueError, match="four bands"):
        iwt(torch.zeros(1, 6, 2, 2))
    with pytest.raises(UnmurkError, match="Did you mean 'coif2'"):
        dwt(torch.zeros(1, 1, 2, 2), "coiff2")
