import numpy as np
import pytest
import torch
from skimage import data

import unmurk
from unmurk.ops.curves import apply_curves, curves_on_bytes, pixel_centres

SCENE = data.coffee()[::2, ::2]
DARK, HAZY = SCENE // 8, SCENE // 2 + 100


def levels(first, second):
    return np.abs(first.astype(int) - second).mean(2)


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (70, 129)])
def test_the_kernel_on_bytes_is_the_equation(shape):
    pixels, tones = torch.randint(256, (*shape, 3), dtype=torch.uint8), 0.2 + torch.rand(1, 9, 8, 8)
    tones[:, :3] -= 0.5
    places = (pixel_centres(0, size, size, "cpu").double() for size in shape)
    exact = 255 * apply_curves(pixels.permute(2, 0, 1)[None].double() / 255, tones.double(), *places)[0].clamp(0, 1)
    assert (curves_on_bytes(pixels, tones) - exact[0].permute(1, 2, 0)).abs().max() < 0.501


@pytest.mark.parametrize(("name", "scene", "level"), [("lowlight", DARK, 255), ("dehaze", HAZY, 10)])
def test_the_background_rests_while_something_crosses_a_corner(name, scene, level):
    frames = [scene.copy() for _ in range(30)]
    for index, frame in enumerate(frames[3:]):
        frame[130:, max(0, 8 * index - 90) : max(0, min(130, 8 * index + 30))] = level
    model = unmurk.load(name, tones_only=True)
    alone, steady = (np.stack([restore(frame) for frame in frames]) for restore in (model, unmurk.Stream(model)))

    def jump(clip):  # of the worst patch of 8×8 pixels, outside the corner
        steps = np.diff(clip[:, :120, :296].astype(int), axis=0)
        return np.abs(steps.reshape(-1, 15, 8, 37, 8, 3).mean((2, 4))).max()

    assert jump(steady) <= 1.5 < jump(alone)


def test_a_tunnel_is_followed_within_a_second():
    model = unmurk.load("lowlight", tones_only=True)
    stream = unmurk.Stream(model, frame_rate=25)
    for gain in [1] * 3 + [*np.geomspace(1, 0.55, 10)] + [0.55] * 25:
        frame = (SCENE * gain / 4).astype(np.uint8)
        restored = stream(frame)
    unmoved = model(frame, model.tones(SCENE // 4))
    assert levels(restored, model(frame)).mean() < 1.5 < 10 < levels(unmoved, model(frame)).mean()


def test_a_cut_starts_afresh():
    model, other = unmurk.load("dehaze"), data.astronaut()[:200, :300] // 3 + 110
    stream = unmurk.Stream(model)
    for frame in (HAZY, HAZY, other):
        restored = stream(frame)
    assert levels(restored, model(other)).max() <= 1


def test_the_model_is_chosen_once_for_each_shot():
    class Counting:
        def choose(self, frame):
            seen.append(frame)
            return {}

    seen, stream = [], unmurk.Stream(Counting())
    pan = [SCENE[:, shift : shift + 200] for shift in range(0, 40, 2)]
    for frame in [*pan, *[data.astronaut()[:200, :200]] * 5]:
        assert np.array_equal(stream(frame), frame)
    assert len(seen) == 2
