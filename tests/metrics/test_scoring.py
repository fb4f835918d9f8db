import numpy as np
import pytest
import torch

from unmurk import METRICS, UnmurkError
from unmurk.images import to_array, to_tensor
from unmurk.metrics.base import Metric
from unmurk.metrics.scoring import Scorer


@METRICS.register()
class MeanRedForScoringTests(Metric):
    better = "lower"
    needs_clean = False

    def __init__(self, gain=1):
        self.gain = gain

    def __call__(self, restored, clean):
        return restored[0].mean() * self.gain


@pytest.fixture
def pair(make_pair):
    return tuple(map(to_tensor, make_pair(24, 31)))


def test_plugin_gets_its_options_and_runs_without_clean_images(pair):
    scorer = Scorer("rgb", {"psnr": {"type": "PSNR"}, "red": {"type": "MeanRedForScoringTests", "gain": 2}})
    assert scorer.score(pair[0]) == {"red": pytest.approx(2 * to_array(pair[0])[..., 0].mean() / 255)}
    assert list(scorer.score(*pair)) == ["psnr", "red"]
    assert scorer.higher_is_better("psnr") and not scorer.higher_is_better("red")


@pytest.mark.parametrize("kind", ["calculate_psnr", "calculate_ssim", "calculate_psnr_pt", "calculate_ssim_pt"])
def test_basicsr_functions_get_the_images_in_their_own_form(pair, kind):
    scorer = Scorer("rgb", {"theirs": {"type": kind, "crop_border": 0, "test_y_channel": True}})
    expected = Scorer("y").score(*pair)[kind.split("_")[1]]
    assert scorer.score(*pair)["theirs"] == pytest.approx(expected, abs=1e-3)
    assert "test_y_channel=True" in scorer.label


def test_niqe_is_basicsrs_and_lower_is_better(make_pair):
    output = to_tensor(make_pair(192, 192)[0])
    scorer = Scorer("rgb", {"ours": {"type": "NIQE"}, "theirs": {"type": "calculate_niqe", "crop_border": 0}})
    expected = METRICS.find("calculate_niqe")(to_array(output)[..., ::-1], 0)
    assert scorer.score(output) == pytest.approx({"ours": expected, "theirs": expected})
    assert not scorer.higher_is_better("ours") and not scorer.higher_is_better("theirs")


def test_niqe_of_a_blank_image_is_an_error():
    with pytest.raises(UnmurkError, match="'niqe' is undefined"):
        Scorer("rgb", {"niqe": {"type": "NIQE"}}).score(torch.zeros(3, 192, 192))


def test_our_metrics_run_in_stock_srmodel_validation(pair):
    from basicsr.models.sr_model import SRModel

    metrics = {
        "psnr": {"type": "PSNR"},
        "ssim": {"type": "SSIM", "protocol": "y"},
        "red": {"type": "MeanRedForScoringTests", "gain": 2, "better": "lower"},
    }
    network = {"type": "MSRResNet", "num_feat": 4, "num_block": 1, "upscale": 2}
    model = SRModel(
        {"num_gpu": 0, "is_train": False, "dist": False, "network_g": network, "path": {}, "val": {"metrics": metrics}}
    )
    model.net_g = torch.nn.Identity()

    class OnePair(list):
        opt = {"name": "one"}  # noqa: RUF012

    loader = torch.utils.data.DataLoader(OnePair([{"lq": pair[0], "gt": pair[1], "lq_path": "a.png"}]))
    model.validation(loader, 0, None)
    assert model.metric_results == pytest.approx(
        {
            "psnr": Scorer().score(*pair)["psnr"],
            "ssim": Scorer("y").score(*pair)["ssim"],
            "red": 2 * np.mean(to_array(pair[0])[..., 0]) / 255,
        }
    )


def test_half_precision_and_autocast_do_not_change_the_arithmetic(pair):
    output = pair[0].bfloat16()
    with torch.autocast("cpu"):
        inside = Scorer("gopro").score(output, pair[1])
    assert inside == Scorer("gopro").score(output.float(), pair[1])


@pytest.mark.parametrize(
    ("protocol", "options", "message"),
    [
        ("gopr", {"type": "PSNR"}, "Did you mean 'gopro'"),
        ("rgb", {"type": "PSRN"}, "Did you mean 'PSNR'"),
        ("rgb", {}, "no `type`"),
        ("rgb", {"type": "PSNR", "crop_border": 4}, "crop_border: unknown key"),
        ("rgb", {"type": "PSNR", "better": "up"}, "'higher' or 'lower'"),
        ("rgb", {"type": "calculate_psnr"}, "crop_border: is missing"),
        ("rgb", {"type": "calculate_psnr", "crop_border": 0, "test_y_chanel": True}, "Did you mean 'test_y_channel'"),
    ],
)
def test_bad_options_are_refused(protocol, options, message):
    with pytest.raises(UnmurkError, match=message):
        Scorer(protocol, {"m": options})


@pytest.mark.parametrize("value", [float("nan"), float("inf")])
def test_non_finite_output_is_an_error(pair, value):
    pair[0][1, 2, 3] = value
    with pytest.raises(UnmurkError, match="NaN or infinite"):
        Scorer().score(*pair)


def test_sizes_must_match(pair):
    with pytest.raises(UnmurkError, match="is 30×24, but the clean one is 31×24"):
        Scorer().score(pair[0][:, :, :30], pair[1])
