import numpy as np
import pytest
import torch
from scipy.ndimage import uniform_filter
from skimage import data
from torch import nn

import unmurk
from unmurk import UnmurkError
from unmurk.inference import memory
from unmurk.inference.restorer import Restorer
from unmurk.ops.backends import use_backend
from unmurk.support.devices import cuda_works
from unmurk.weights import shipped_names


@pytest.mark.parametrize("tile", [None, 96])
@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(1, 1, 3), (5, 131), (5, 7, 1), (5, 7, 2), (101, 7, 3), (3, 131, 4)])
def test_same_shape_and_dtype_with_alpha_untouched(make_weights, noise, shape, dtype, tile):
    image = noise(*shape, dtype=dtype)[::-1, ::-1]
    image.flags.writeable = False
    expected = np.atleast_3d(image).astype(float)
    colour = expected[:, :, : 3 if expected.shape[2] >= 3 else 1]
    colour[:] = (1 if image.dtype.kind == "f" else np.iinfo(dtype).max) - colour
    restored = unmurk.load(make_weights(), tile=tile)(image)
    assert (restored.shape, restored.dtype) == (image.shape, image.dtype)
    np.testing.assert_allclose(np.atleast_3d(restored), expected, atol=1e-3 if dtype == "f2" else 1e-6)


@pytest.mark.parametrize("tile", [None, 96])
def test_a_net_that_enlarges(make_weights, noise, tile):
    image = noise(101, 150, 4)
    expected = np.dstack([255 - image[:, :, :3], image[:, :, 3]]).repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(unmurk.load(make_weights(scale=2), tile=tile)(image), expected)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((3, 20, 20), np.uint8), "1 to 4 channels"),
        (np.zeros((0, 4, 3), np.uint8), "height × width"),
        (np.zeros((4, 4, 3), np.int64), "int64"),
        (np.full((4, 4, 3), 200.0), r"\[0, 1\]"),
        (np.full((4, 4, 3), np.nan), "nan"),
        ([[0, 1]], "numpy array"),
    ],
)
def test_bad_images_are_refused(inverter, image, message):
    with pytest.raises(UnmurkError, match=message):
        Restorer(inverter())(image)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": "tiles"}, "Did you mean 'tiled'"),
        ({"tile": 0}, "at least 96"),
        ({"tile": 128, "mode": "whole"}, "no tile size"),
        ({"device": "cuda:99"}, "cuda:99"),
        ({"device": "gpu"}, "'gpu'"),
    ],
)
def test_bad_options_are_refused(inverter, options, message):
    with pytest.raises(UnmurkError, match=message):
        Restorer(inverter(), **options)


def test_a_non_finite_output_is_an_error(auto_exposure):
    with pytest.raises(UnmurkError, match="NaN"):
        Restorer(auto_exposure)(np.zeros((4, 4, 3), np.uint8))


def test_ensemble_equals_the_symmetrised_kernel(noise):
    net, symmetric = nn.Conv2d(3, 3, 3, padding=1), nn.Conv2d(3, 3, 3, padding=1)
    kernels = [np.rot90(k.detach().numpy(), turn, (2, 3)) for k in (net.weight, net.weight.mT) for turn in range(4)]
    nn.init.constant_(net.bias, 0.5)
    symmetric.load_state_dict({"weight": torch.tensor(np.mean(kernels, 0)), "bias": net.bias})
    image = noise(9, 14, 3, dtype="f4")
    np.testing.assert_allclose(Restorer(net, ensemble=True)(image), Restorer(symmetric)(image), atol=1e-6)
    assert np.abs(Restorer(net)(image) - Restorer(symmetric)(image)).max() > 0.1


def test_local_mode_pools_over_a_window_of_the_training_crop(auto_exposure, noise):
    image = noise(40, 64, 3, dtype="f8") * np.linspace(0.1, 1, 64)[:, None]
    restored = Restorer(auto_exposure, {"crop_size": 10, "inference": "local"})(image)
    expected = (0.3 * image / uniform_filter(image, (15, 15, 1))).clip(0, 1)
    np.testing.assert_allclose(restored[7:-7, 7:-7], expected[7:-7, 7:-7], atol=1e-5)


def test_free_memory_and_metadata_choose_the_mode(inverter, monkeypatch):
    monkeypatch.setattr(memory, "room_in_cgroups", lambda: [2 * 4096 * 200**2])
    restorer = Restorer(inverter(), device="cpu")
    assert [restorer.mode_for(200, 200), restorer.mode_for(200, 201), restorer.tile] == ["whole", "tiled", 200]
    local = Restorer(inverter(), {"inference": "local"}, device="cpu")
    assert [local.mode_for(100, 100), local.mode_for(999, 999)] == ["local", "tiled"]
    assert Restorer(inverter(), mode="whole").mode_for(999, 999) == "whole"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"memory.max": "1000", "memory.current": "700", "memory.stat": "inactive_file 200"}, [500]),
        ("0::/", {"memory.max": "max", "memory.current": "700", "memory.stat": ""}, []),
        ("0::/job/step", {"job/memory.max": "1000", "job/memory.current": "900", "job/memory.stat": ""}, [100]),
        (
            "5:cpu:/x\n4:memory:/docker/abc",
            {
                "memory/memory.limit_in_bytes": "1000",
                "memory/memory.usage_in_bytes": "400",
                "memory/memory.stat": "cache 90\ntotal_inactive_file 50",
            },
            [650],
        ),
    ],
)
def test_container_limits(tmp_path, membership, files, expected):
    files = {"proc/self/cgroup": membership} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n" if text else "")
    assert list(memory.room_in_cgroups(tmp_path)) == expected


class Hungry(torch.nn.Module):
    def __init__(self, limit, message):
        super().__init__()
        self.limit, self.message = limit, message

    def forward(self, x):
        if x[0, 0].numel() > self.limit:
            raise RuntimeError(self.message)
        return 1 - x


def test_running_out_of_memory_leads_to_smaller_tiles(noise):
    image, message = noise(300, 400, 3), "CUDA out of memory. Tried to allocate 2 GiB"
    restorer = Restorer(Hungry(150**2, message))
    assert np.array_equal(restorer(image), 255 - image)
    assert restorer.mode_for(300, 400) == "tiled"
    for hopeless in (Restorer(Hungry(10, message)), Restorer(Hungry(150**2, message), mode="whole")):
        with pytest.raises(UnmurkError, match="exceed the memory"):
            hopeless(image)
    with pytest.raises(RuntimeError, match="illegal"):
        Restorer(Hungry(10, "CUDA error: an illegal memory access was encountered"))(image)


def test_a_card_without_kernels_is_passed_over(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert not cuda_works.__wrapped__()


@pytest.mark.gpu
@pytest.mark.parametrize("name", shipped_names())
def test_shipped_names_give_the_cpus_picture_on_a_gpu(name):
    photo = data.chelsea() // (5 if "lowlight" in name else 1)
    with use_backend("torch"):  # the CPU's kernels would take minutes to compile
        expected = unmurk.load(name, device="cpu")(photo)
    difference = np.abs(unmurk.load(name, device="cuda")(photo) - expected.astype(int))
    assert difference.max() <= 3
    assert difference.mean() < 0.3


@pytest.mark.gpu
def test_gpu_agrees_with_cpu(noise):
    net, image = unmurk.create("FreANet-S"), noise(70, 90, 3, dtype="f4")
    expected = Restorer(net, device="cpu")(image)
    np.testing.assert_allclose(Restorer(net, device="cuda")(image), expected, atol=2 / 255)
