import subprocess
import sys

import numpy as np
import pytest
import torch
from numba.core import caching
from PIL import Image

import unmurk
from unmurk.inference.restorer import Restorer
from unmurk.ops.cpu import kernel
from unmurk.weights import load_weights


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_a_pil_image_comes_back_as_one(inverter, noise, mode):
    image = Image.fromarray(noise(9, 11, 3)).convert(mode)
    restored = Restorer(inverter())(image)
    assert restored.mode == {"P": "RGB"}.get(mode, mode)
    np.testing.assert_array_equal(restored.convert("RGB"), 255 - np.array(image.convert("RGB")))


@pytest.mark.parametrize("shape", [(9, 11), (3, 9, 11), (2, 3, 9, 11)])
def test_a_tensor_comes_back_as_one(inverter, shape):
    restore, values = Restorer(inverter()), torch.rand(shape, dtype=torch.float64)
    torch.testing.assert_close(restore(values), 1 - values, atol=1e-6, rtol=0)
    assert torch.equal(restore(levels := (255 * values).byte()), 255 - levels)
    with pytest.raises(unmurk.UnmurkError, match="channels first"):
        restore(torch.rand(9, 11, 3))


FORKING = """
import multiprocessing, numpy, torch, unmurk
torch.set_num_threads(2)
model = unmurk.load("dehaze")
photo = numpy.random.default_rng(0).integers(99, 200, (300, 400, 3), "u1")

def restore(_):
    return unmurk.Stream(model)(photo).astype(int)  # with torch's threads, and with numba's

first = restore(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert all(abs(again - first).max() <= 1 for again in pool.map_async(restore, range(2)).get(60))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
def test_a_forked_pool_works_after_a_call():
    subprocess.run([sys.executable, "-c", FORKING], check=True)


def test_kernels_run_where_nothing_can_be_written(monkeypatch):
    def double(values):
        values[0] *= 2

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    kernel(double)(values := torch.ones(1))
    assert values == 2


@pytest.mark.parametrize("name", ["best.pth", "checkpoint.pth.tar"])
def test_checkpoints_as_people_save_them(tmp_path, name):
    state = {"_orig_mod.body.weight": torch.ones(2)}
    torch.save({"state_dict": state, "best_psnr": np.float64(31.2), "epoch": np.int64(4)}, tmp_path / name)
    assert list(load_weights(tmp_path / name).tensors) == ["body.weight"]


AS_ON_MACOS = """
import sys, concurrent.futures, numba, torch, unmurk.ops.curves
real, sys.platform = sys.platform, "darwin"
import unmurk.ops.cpu
sys.platform = real
frame, tones = torch.zeros(400, 400, 3, dtype=torch.uint8), torch.ones(1, 9, 4, 4)
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda _: unmurk.ops.curves.curves_on_bytes(frame, tones), range(40)))
assert numba.threading_layer() == "workqueue"
"""


def test_on_macos_kernels_use_numbas_own_threads_and_take_turns():
    subprocess.run([sys.executable, "-c", AS_ON_MACOS], check=True)


@pytest.mark.skipif(torch.__version__ < "2.16", reason="earlier ones read the old format")
def test_a_checkpoint_in_the_old_format_gets_its_cure(tmp_path):
    torch.save({"weight": torch.ones(2)}, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(unmurk.UnmurkError, match=r"old\.pth.*before torch 1\.6.*save it again"):
        load_weights(tmp_path / "old.pth")
