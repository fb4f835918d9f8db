import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis.strategies import integers
from torch import nn

import unmurk
from unmurk.architecture import pad_to_multiple, run_padded
from unmurk.architecture.building import rebuild
from unmurk.discovery import load_plugins

OPENER = """
    from torch import nn

    @unmurk.ARCHITECTURES.register()
    class Opener(nn.Conv2d):
        def __init__(self, start_path=None, pretrained=False, extra=None, drop_path=0.0):
            super().__init__(3, 3, 1)
            self.given = start_path, pretrained, extra, drop_path
"""


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("nafnet", {}, "Unknown architecture 'nafnet'. Did you mean 'NAFNet'"),
        ("SwinIr", {}, "Did you mean 'SwinIR'"),
        ("NAFNet", {"widht": 8}, "widht: unknown key. Did you mean 'width'"),
        ("NAFNet", {"width": "wide"}, "Cannot build 'NAFNet'.*wide"),
        ("NAFNet", {"enc_blk_nums": [1]}, "one entry for each level"),
    ],
)
def test_create_explains_a_mistake(name, arguments, message):
    with pytest.raises(unmurk.UnmurkError, match=message):
        unmurk.create(name, **arguments)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(integers(1, 20), integers(1, 20), integers(1, 16))
def test_padding_is_numpys_reflection(height, width, multiple):
    image = torch.rand(1, 3, height, width)
    expected = np.pad(image.numpy(), [(0, 0), (0, 0), (0, -height % multiple), (0, -width % multiple)], "reflect")
    np.testing.assert_array_equal(pad_to_multiple(image, multiple), expected)


def test_an_enlarged_output_is_cropped_to_scale():
    net = nn.Upsample(scale_factor=3)
    net.traits = unmurk.Traits(size_multiple=8)
    image = torch.rand(1, 3, 5, 9)
    assert torch.equal(run_padded(net, image), net(image))


def test_weights_cannot_point_a_constructor_at_a_file(write):
    load_plugins([write("opener.py", OPENER)])
    tensors = nn.Conv2d(3, 3, 1).state_dict()
    net = rebuild({"type": "Opener", "start_path": "start.pth", "pretrained": True, "drop_path": 0.1}, tensors)
    assert net.given == (None, False, None, 0.1)
    with pytest.raises(unmurk.UnmurkError, match="'extra' a path"):
        rebuild({"type": "Opener", "extra": {"from": "elsewhere/start.pth"}}, tensors)


def test_weights_cannot_name_a_module_to_import(write):
    file = write("opener.py", OPENER)
    for name in (str(file), "opener.Opener"):
        with pytest.raises(unmurk.UnmurkError, match="Unknown architecture"):
            rebuild({"type": name}, {})
    assert "Opener" not in unmurk.ARCHITECTURES


def test_tensors_that_do_not_fit_are_named(write):
    load_plugins([write("opener.py", OPENER)])
    with pytest.raises(unmurk.UnmurkError, match=r"do not fit 'Opener'.*bias"):
        rebuild({"type": "Opener"}, {"weight": torch.zeros(3, 3, 1, 1)})
