"""Every packaged recipe: what it says against the papers, and a run of it on a miniature of its benchmark."""

import json
import math
from functools import cache
from importlib import resources
from pathlib import Path

import pytest
import torch
from miniatures import write_miniature

import unmurk
from unmurk.cli import main
from unmurk.config.loading import load_options
from unmurk.data.store import Store
from unmurk.weights import load_weights

FOLDER = Path(str(resources.files("unmurk.options")))
FILES = sorted(file.relative_to(FOLDER).as_posix() for file in FOLDER.rglob("*.yml"))
TEST_FILES = [file for file in FILES if file.startswith("test/")]
RECIPES = [
    file for file in FILES if not file.startswith(("base/", "benchmarks/", "test/", "pretrained/", "studies/", "demo."))
]
NARROW = {"FreANet": ["width=4", "depths=[1]"], "FAMamba": ["preset=small", "width=12", "depths=[1]", "hfem_width=4"]}

options_of = cache(load_options)


def recipe_that_trains(weights):
    return f"{Path(weights).parts[1]}.yml"


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """`prepared(layout)` is the folder of LMDBs that `unmurk prepare` makes of its miniature download."""

    @cache
    def prepare(layout):
        folder = tmp_path_factory.mktemp(layout)
        download = write_miniature(layout, folder / "download", size=(24, 32))
        assert main(["prepare", str(download), str(folder / "out"), "--layout", layout]) == 0
        return folder / "out"

    return prepare


@pytest.fixture
def run(tmp_path, monkeypatch, prepared, vgg_file):
    """`run(command, file)` in an empty folder, after whatever trains the weights that the file starts from."""
    monkeypatch.chdir(tmp_path)
    Path("datasets").mkdir()

    def run(command, file, *overrides):
        options = options_of(file)
        if (start := options.path.pretrain_network_g) and not Path(start).exists():
            run("train", recipe_that_trains(start))
        for dataset in options.datasets.values():
            if not (link := Path("datasets", dataset.benchmark)).exists():
                link.symlink_to(prepared(dataset.benchmark))
        if command == "train":
            overrides = [
                *["train:total_iter=1", "train:warmup_iter=0", "logger:use_tb_logger=false"],
                *["datasets:train:gt_size=16", "datasets:train:num_worker_per_gpu=0"],
                *(f"network_g:{setting}" for setting in NARROW[options.network_g.type]),
                *(
                    f"train:losses:{name}:weights={vgg_file(loss.backbone)}"
                    for name, loss in options.train.losses.items()
                    if loss and "VGG" in loss.type
                ),
            ]
        assert main([command, "-opt", file, *(f"--force_yml={override}" for override in overrides)]) == 0

    return run


def assert_every_test_set_is_scored(file):
    options = options_of(file)
    assert options.sets_of("test")
    for dataset in options.sets_of("test").values():
        results = json.loads(Path("results", options.name, f"{dataset.name}.json").read_text())
        store = Store(Path(dataset.dataroot))
        subset = dataset.undeclared.get("subset")
        assert len(results["images"]) == (store.subsets[subset] if subset else len(store))
        assert results["protocol"] == options.val.protocol
        assert results["mean"]
        assert all(map(math.isfinite, results["mean"].values()))


@pytest.mark.parametrize("file", RECIPES)
def test_a_recipe_takes_a_step_validates_and_tests(file, run):
    run("train", file)
    best = load_weights(Path("experiments", Path(file).stem, "models/net_g_best.safetensors"))
    assert best.details["iteration"] == 1
    run("test", file)
    assert_every_test_set_is_scored(file)


@pytest.mark.parametrize("file", TEST_FILES)
def test_a_test_file_scores_the_weights_of_its_recipe(file, run, tmp_path):
    """The learned metrics need downloads, so a metric that needs no clean side stands in for them."""
    (tmp_path / "brightness.py").write_text(
        "from unmurk import METRICS\n"
        "from unmurk.metrics.base import Metric\n"
        f"@METRICS.register('brightness_{Path(file).stem}')\n"
        "class Brightness(Metric):\n"
        "    needs_clean = False\n"
        "    better = 'higher'\n"
        "    def __call__(self, restored, clean): return restored.mean().item()\n"
    )
    stand_ins = [
        f"val:metrics:{name}:type=brightness_{Path(file).stem}"
        for name, metric in options_of(file).val.metrics.items()
        if metric.type in ("LPIPS", "ILNIQE", "BRISQUE")
    ]
    run("test", file, "plugins=[brightness.py]", *stand_ins)
    assert_every_test_set_is_scored(file)


@pytest.mark.parametrize("file", RECIPES + TEST_FILES)
def test_no_recipe_learns_or_selects_on_a_test_split(file, prepared):
    def images(phase):
        """Digests of the content of the degraded images."""
        roots = [Path(dataset.dataroot) for dataset in options_of(file).sets_of(phase).values()]
        assert all(root.stem == phase or phase == "test" for root in roots)
        stores = [Store(prepared(root.parent.name) / root.name) for root in roots]
        return {store.record(index)["lq"]["image"] for store in stores for index in range(len(store))}

    train, val, test = map(images, ("train", "val", "test"))
    assert test
    assert file in TEST_FILES or (train and val)
    assert not (train & val or train & test or val & test)


def test_no_two_files_write_to_one_folder():
    assert len({options_of(file).name for file in RECIPES + TEST_FILES}) == len(RECIPES + TEST_FILES)


@pytest.mark.parametrize(
    ("file", "millions"),
    [
        *[(f"dehaze_{data}freanet.yml", 5.37) for data in ("", "ots_", "dense_haze_", "nh_haze_", "nhr_")],
        *[(f"dehaze_{data}freanet_s.yml", 1.79) for data in ("", "ots_", "dense_haze_", "nh_haze_")],
        *[(f"{task}_freanet.yml", 12.74) for task in ("deblur", "defocus_lfdof", "defocus_dpdd")],
        *[(f"lowlight_{data}freanet.yml", 2.45) for data in ("", "lolv2_real_", "lolv2_syn_")],
        *zip(
            [f"ablations/freanet_{row}.yml" for row in "abcdefghi"],
            [0.81, 1.40, 1.59, 0.66, 0.66, 0.81, 1.01, 1.59, 1.78],
            strict=True,
        ),
    ],
)
def test_freanet_recipes_build_nets_of_the_published_size(file, millions):
    network = options_of(file).network_g
    with torch.device("meta"):
        net = unmurk.create(network.type, **network.arguments)
    assert sum(parameter.numel() for parameter in net.parameters()) / 1e6 == pytest.approx(millions, rel=0.03)


@pytest.mark.parametrize(
    ("prefix", "rows", "parent"), [("freanet", 9, "dehaze_freanet_s"), ("famamba", 7, "raindrop_famamba")]
)
def test_ablations_differ_in_their_net_and_in_nothing_else(prefix, rows, parent):
    ablations = [options_of(file) for file in RECIPES if file.startswith(f"ablations/{prefix}")]
    assert len({repr(sorted(options.network_g.arguments.items())) for options in ablations}) == rows
    rest = [options.model_dump(exclude={"name", "network_g"}) for options in [*ablations, options_of(parent)]]
    assert all(each == rest[-1] for each in rest)


def test_a_missing_dataset_says_what_to_download_and_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", "-opt", "dehaze_freanet.yml"]) == 1
    message = capsys.readouterr().err
    assert "Download RESIDE" in message
    assert "unmurk prepare DOWNLOAD_DIR datasets/reside-its" in message
    assert "https://" in message and "datasets/sots-indoor --layout sots-indoor" in message
