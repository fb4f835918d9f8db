import csv
from math import log10
from pathlib import Path

import pytest

from unmurk.cli import main
from unmurk.evaluation.results import Results


def psnr(offset):
    return pytest.approx(20 * log10(255 / offset), abs=1e-4)


def test_scores_subsets_and_protocol_are_recorded(write_set, evaluate, capsys):
    offsets = {"indoor/a": 1, "indoor/b": 4, "outdoor/a": 16}
    write_set("out", offsets)
    write_set("clean", list(offsets))
    saved = evaluate("out", "clean", "--protocol", "dpdd", "--csv", "scores.csv")
    assert saved["protocol"] == "dpdd"
    assert saved["mean"]["psnr"] == psnr(4)
    assert saved["mean"]["mae"] == pytest.approx(7 / 255)
    assert saved["subsets"]["indoor"]["mean"]["psnr"] == psnr(2)
    assert {image["name"]: image["psnr"] for image in saved["images"]} == {n: psnr(x) for n, x in offsets.items()}
    rows = list(csv.DictReader(Path("scores.csv").read_text().splitlines()))
    assert [(row["subset"], row["protocol"], float(row["psnr"])) for row in rows[1:]] == [
        ("indoor", "dpdd", psnr(4)),
        ("outdoor", "dpdd", psnr(16)),
    ]
    assert rows[0]["clean"] == "indoor/a.png"
    printed = capsys.readouterr().out
    assert "Protocol dpdd: RGB, unrounded output, scikit-image SSIM" in printed and "are 8-bit files" in printed


def test_identical_images_give_valid_json_that_reads_back(write_set, evaluate):
    write_set("clean", ["a", "b"])
    write_set("out", ["a", "b"])
    saved = evaluate("out", "clean", "--against", "clean", "--html", "report.html")
    assert saved["mean"] == {"psnr": "Infinity", "ssim": 1}
    assert saved["comparison"]["difference"]["psnr"] == {"mean": 0, "interval": [0, 0]}
    assert Results.read_json(Path("scores.json")).mean()["psnr"] == float("inf")


def test_prepared_lmdb_supplies_the_clean_images(write_set, evaluate, capsys):
    write_set("lq", {"x/a": 50, "y/b": 50})
    write_set("clean", {"x/a": 0, "y/b": 6})
    write_set("out", {"a": 2, "b": 10})
    assert main(["prepare", "--lq", "lq", "--gt", "clean", "test.lmdb"]) == 0
    saved = evaluate("out", "test.lmdb", "--html", "report.html")
    assert [image["psnr"] for image in saved["images"]] == [psnr(2), psnr(4)]
    assert '"label": "Input"' in Path("report.html").read_text()
    Path("out/b.png").unlink()
    assert main(["evaluate", "out", "test.lmdb"]) == 1
    assert "no restored image named b" in capsys.readouterr().err


def test_without_clean_images_niqe_is_the_default(write_set, evaluate):
    write_set("out", ["a"], size=(192, 192))
    assert list(evaluate("out", "--html", "report.html")["mean"]) == ["niqe"]


def test_metric_plugin(write_set, evaluate):
    Path("plugin.py").write_text(
        "from unmurk import METRICS\n"
        "from unmurk.metrics.base import Metric\n"
        "@METRICS.register()\n"
        "class WorstPixel(Metric):\n"
        "    better = 'lower'\n"
        "    def __call__(self, restored, clean):\n"
        "        return (restored - clean).abs().max().item() * 255\n"
    )
    write_set("out", {"a": 7})
    write_set("clean", ["a"])
    saved = evaluate("out", "clean", "--plugin", "plugin.py", "--metrics", "psnr", "WorstPixel")
    assert saved["mean"] == {"psnr": psnr(7), "worstpixel": pytest.approx(7, abs=1e-4)}


def test_two_methods_with_their_own_suffixes_and_saved_scores(write_set, evaluate, capsys):
    write_set("clean", ["1", "2", "3"])
    write_set("ours", {"1_ours": 1, "2_ours": 2, "3_ours": 4})
    write_set("theirs", {"1_theirs": 2, "2_theirs": 8, "3_theirs": 32})
    direct = evaluate("ours", "clean", "--against", "theirs")["comparison"]
    step = 20 * log10(2)  # the differences are 1, 2 and 3 steps; Student's t for 2 degrees of freedom is 4.3027
    expected = [(2 + sign * 4.3027 / 3**0.5) * step for sign in (-1, 1)]
    assert direct["difference"]["psnr"]["interval"] == pytest.approx(expected, abs=1e-3)
    for method in ("ours", "theirs"):
        assert main(["evaluate", method, "clean", "--json", f"{method}.json"]) == 0
    assert evaluate("ours.json", "--against", "theirs.json")["comparison"] == direct
    assert main(["evaluate", "ours", "clean", "--protocol", "y", "--against", "theirs.json"]) == 1
    assert "cannot be compared" in capsys.readouterr().err


@pytest.mark.parametrize("protocol", ["rgb", "oknet", "weatherdiff"])
def test_test_command_and_evaluate_agree(write_set, evaluate, protocol):
    import unmurk
    from unmurk.weights import Weights, save_weights

    write_set("lq", {"a": 9, "b": 30}, size=(27, 35))
    write_set("clean", ["a", "b"], size=(27, 35))
    network = {"type": "FreANet-S", "width": 8}
    save_weights(Weights(network, unmurk.create("FreANet-S", width=8).state_dict()), Path("net.safetensors"))
    Path("run.yml").write_text(
        f"network_g: {network}\n"
        "datasets: {test: {name: set, dataroot_lq: lq, dataroot_gt: clean, num_worker_per_gpu: 0}}\n"
        "path: {pretrain_network_g: net.safetensors}\n"
        f"val: {{protocol: {protocol}}}\n"
    )
    assert main(["test", "-opt", "run.yml"]) == 0
    tested = Results.read_json(Path("results/run/set.json"))
    saved = evaluate("results/run/visualization/set", "clean", "--protocol", protocol)
    assert (saved["protocol"], saved["description"]) == (tested.protocol, tested.description)
    assert saved["mean"] == pytest.approx(tested.mean(), abs=1e-3 if protocol == "oknet" else 0)


@pytest.mark.parametrize(
    ("spoil", "words", "message"),
    [
        (lambda write: write("clean", ["c"]), ["clean"], "no restored image for c.png"),
        (lambda write: write("out", ["c"]), ["clean"], "c.png: no clean image"),
        (lambda write: write("out", ["b"], (24, 31)), ["clean"], "b.png: The restored image is 31×24"),
        (lambda write: write("out", ["b"], (25, 32)), ["clean", "--protocol", "raindrop"], "is 32×25"),
        (lambda write: Path("out/b.png").write_bytes(b"\x89PNG"), ["clean"], "b.png"),
        (lambda write: write("lq", ["a", "b", "c"]), ["clean", "--degraded", "lq"], "no restored image for c.png"),
        (lambda write: None, ["nowhere"], "nowhere does not exist"),
        (lambda write: None, ["--metrics", "psnr"], "Clean images are needed for psnr"),
        (lambda write: None, [], "a.png: NIQE needs at least"),
        (lambda write: None, ["clean", "--metrics", "pnsr"], "Did you mean 'PSNR'"),
        (lambda write: None, ["clean", "--protocol", "lo"], "Did you mean 'lol'"),
        (lambda write: None, ["clean", "--benchmark", "lol1"], "Did you mean 'lolv1'"),
        (lambda write: None, ["clean", "--views", "out/a.png"], "go together"),
        (lambda write: Path("x.json").write_text("[]"), ["clean", "--against", "x.json"], "not a results file"),
    ],
)
def test_bad_input_is_an_error_and_writes_nothing(write_set, capsys, spoil, words, message):
    write_set("out", {"a": 1, "b": 2})
    write_set("clean", ["a", "b"])
    spoil(write_set)
    assert main(["evaluate", "out", *words, "--json", "scores.json"]) == 1
    assert message in capsys.readouterr().err
    assert not Path("scores.json").exists()


def test_scores_against_other_targets_or_several_rivals_are_refused(write_set, capsys):
    write_set("clean", ["1", "2"]), write_set("other", {"1": 0, "2": 9}), write_set("ours", {"1": 1, "2": 2})
    assert main(["evaluate", "ours", "other", "--json", "other.json"]) == 0
    assert main(["evaluate", "ours", "clean", "--against", "other.json"]) == 1
    assert "scored 2 against different clean images" in capsys.readouterr().err
    assert main(["evaluate", "ours", "clean", "--against", "other", "--against", "clean"]) == 1
    assert "--against takes one" in capsys.readouterr().err


def test_a_missing_one_of_several_outputs_is_named(write_set, evaluate, capsys):
    write_set("clean", ["1", "2", "3"])
    write_set("ours", ["1_1", "1_2", "2_1", "3_1", "3_2"])
    assert "fewer: 2.png" in evaluate("ours", "clean")["description"]
    assert "fewer: 2.png" in capsys.readouterr().err
