import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from spandrel.architectures.Compact import Compact
from spandrel.architectures.DRUNet import DRUNet
from spandrel.architectures.NAFNet import NAFNet

import unmurk
from unmurk.cli import main
from unmurk.images import read_rgb, to_array, to_tensor, write_image
from unmurk.weights import load_weights


def save(net, name="foreign.pth"):
    torch.save({"params": net.state_dict()}, name)
    return Path(name)


@pytest.mark.parametrize(
    "build",
    [lambda: NAFNet(width=4, enc_blk_nums=[1], dec_blk_nums=[1]), lambda: Compact(num_feat=4, num_conv=1, upscale=2)],
    ids=["restoration", "super-resolution"],
)
def test_restore_gives_what_the_foreign_net_gives(build):
    net = build().eval()
    photo = np.random.default_rng(0).integers(0, 256, (21, 30, 3), np.uint8)
    write_image(Path("photo.png"), photo)
    assert main(["restore", "photo.png", "-o", "out", "--model", str(save(net))]) == 0
    with torch.no_grad():
        expected = to_array(net(to_tensor(photo)[None])[0], np.uint8)
    np.testing.assert_allclose(read_rgb(Path("out/photo.png")), expected.astype(int), atol=1)


def test_a_grey_net_restores_each_colour_of_each_image():
    net = Compact(num_in_ch=1, num_out_ch=1, num_feat=4, num_conv=1, upscale=1).eval()
    safetensors.torch.save_file(
        {f"module.{name}": tensor for name, tensor in net.state_dict().items()}, "grey.safetensors"
    )
    images = torch.rand(2, 3, 9, 11)
    expected = torch.cat([net(colour) for colour in images.split(1, dim=1)], dim=1).clamp(0, 1)
    torch.testing.assert_close(load_weights(Path("grey.safetensors")).build()(images), expected)


def test_a_net_that_takes_one_image_at_a_time_takes_a_batch():
    bridge = load_weights(save(DRUNet(in_nc=4, out_nc=3, nc=[4, 8, 16, 32], nb=2))).build()
    images = torch.rand(2, 3, 16, 24)
    torch.testing.assert_close(bridge(images)[1:], bridge(images[1:]))


def test_a_foreign_net_exports():
    assert main(["export", str(save(Compact(num_feat=4, num_conv=1, upscale=2))), "-o", "foreign.onnx"]) == 0
    assert Path("foreign.onnx").exists()


@pytest.mark.parametrize(
    ("net", "message"),
    [
        (torch.nn.Linear(2, 2), "spandrel does not know it"),
        (Compact(num_in_ch=4, num_out_ch=4, num_feat=4, num_conv=1, upscale=1), "maps 4 channels to 4"),
    ],
)
def test_what_it_cannot_run_is_explained(net, message):
    with pytest.raises(unmurk.UnmurkError, match=rf"foreign\.pth.*{message}"):
        load_weights(save(net)).build()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "spandrel", None)
    with pytest.raises(unmurk.UnmurkError, match=r"\[spandrel\]"):
        load_weights(save(torch.nn.Linear(2, 2))).build()


def test_a_checkpoint_runs_no_code():
    class MakesAFile:
        def __reduce__(self):
            return open, ("ran", "w")

    torch.save({"params": Compact(num_feat=4, num_conv=1).state_dict(), "extra": MakesAFile()}, "foreign.pth")
    with pytest.raises(unmurk.UnmurkError, match="could run code"):
        unmurk.load("foreign.pth")
    assert not Path("ran").exists()


def test_restormer_builds_for_training_and_loads_as_a_checkpoint(tmp_path):
    sizes = {"dim": 4, "num_blocks": [1] * 4, "num_refinement_blocks": 1, "heads": [1] * 4}
    net = unmurk.create("SpandrelNet", architecture="Restormer", **sizes).eval()
    torch.save({"params": net.state_dict()}, tmp_path / "theirs.pth")
    image = torch.rand(1, 3, 16, 24)
    torch.testing.assert_close(unmurk.load(tmp_path / "theirs.pth")(image), net(image).clamp(0, 1))
