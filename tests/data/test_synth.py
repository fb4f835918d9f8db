"""`unmurk synth` and `SyntheticDataset`, which must give the same images."""

import pickle
import random
import shutil
import unicodedata
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

from unmurk import DATASETS, DEGRADATIONS, UnmurkError
from unmurk.cli import main
from unmurk.data import synthetic_dataset
from unmurk.data.degradations import mix
from unmurk.images import read_rgb, write_image

NAMES = ["a", "a_1", "trip/café 2.5"]


@pytest.fixture
def clean(tmp_path):
    folder = tmp_path / "clean"
    (folder / "trip").mkdir(parents=True)
    photo = data.astronaut()
    Image.fromarray(photo[:90, :120]).save(folder / "a.png")
    Image.fromarray(photo[100:190, 100:220]).save(folder / "a_1.JPG", "JPEG")
    Image.fromarray(photo[200:220, 200:230]).convert("L").save(folder / "trip/café 2.5.png")
    (folder / "Thumbs.db").write_bytes(b"stray")
    return folder


def synth(source, output, *words):
    return main(["synth", str(source), "-o", str(output), *words])


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}


def dataset(root, phase="val", **options):
    options = {"degradations": ["haze", "snow"], "as_integers": True, "gt_size": 32} | options
    return DATASETS["SyntheticDataset"]({"name": "made", "phase": phase, "dataroot": root} | options)


def pixels(tensor):
    return tensor.numpy().transpose(1, 2, 0)


def sample(source, index, seed):
    random.seed(seed)
    return source[index]


def test_a_file_depends_on_the_seed_and_its_name_but_not_on_its_neighbours(clean, tmp_path):
    assert synth(clean, tmp_path / "all", "-d", "haze", "-d", "snow") == 0
    everything = contents(tmp_path / "all")
    assert sorted(everything) == [f"{name}.png" for name in NAMES]

    synth(clean / "a_1.JPG", tmp_path / "one", "-d", "haze", "-d", "snow")
    assert contents(tmp_path / "one") == {"a_1.png": everything["a_1.png"]}

    synth(clean, tmp_path / "reseeded", "-d", "haze", "-d", "snow", "--seed", "-1")
    assert not set(contents(tmp_path / "reseeded").values()) & set(everything.values())


def test_either_spelling_of_an_accent_gives_the_same_randomness():
    first, second = (mix.generator_for(0, unicodedata.normalize(form, "café")).random() for form in ("NFC", "NFD"))
    assert first == second != mix.generator_for(0, "cafe").random()


@pytest.mark.parametrize("copies", [1, 3])
def test_written_files_pair_with_their_photos_and_equal_the_validation_set(clean, tmp_path, copies):
    synth(clean, tmp_path / "out", "-d", "haze", "-d", "snow", "--copies", str(copies), "--seed", "7")
    options = {"phase": "val", "dataroot_lq": tmp_path / "out", "dataroot_gt": clean, "as_integers": True}
    written = {item["name"]: item for item in DATASETS["PairedDataset"](options)}
    made = {item["name"]: item for item in dataset(clean, copies=copies, seed=7)}
    assert written.keys() == made.keys()
    assert len({item["lq"].numpy().tobytes() for item in made.values()}) == 3 * copies
    for name, item in made.items():
        assert torch.equal(item["lq"], written[name]["lq"])
        assert torch.equal(item["gt"], written[name]["gt"])


def test_arguments_reach_the_degradation_and_16_bits_are_kept(tmp_path):
    photo = np.random.default_rng(0).integers(0, 2**16, (20, 30, 3), np.uint16)
    write_image(tmp_path / "deep.png", photo)
    assert synth(tmp_path / "deep.png", tmp_path / "out", "-d", "haze: {density: [0, 1e-9]}") == 0
    assert np.array_equal(read_rgb(tmp_path / "out/deep.png"), photo)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-d", "snwo"], "Did you mean 'snow'?"),
        (["-d", "snow: {densty: 3}"], "snow.densty: unknown key. Did you mean 'density'?"),
        (["-d", "snow: {density: [9, 3]}"], "snow.density: give a number or a range"),
        (["-d", "snow: {density: 1e30}"], "between 1 and 100000"),
        (["-d", "snow: {density: [1, 2, 3]}"], "snow.density: give one number"),
        (["-d", "snow: {size: big}"], "snow.size: should be a valid number"),
        (["-d", "snow: {weight: -1}"], "snow.weight"),
        (["-d", "snow: {weight: 0}"], "a weight above 0"),
        (["-d", "snow: 3"], "Write a degradation as"),
        (["-d", "snow: {"], "not valid YAML"),
        (["-d", "snow", "--copies", "0"], "--copies"),
        (["-d", "snow", "--untouched", "10"], "between 0 and 1"),
    ],
)
def test_bad_arguments_are_named_before_anything_is_written(clean, tmp_path, capsys, words, message):
    assert synth(clean, tmp_path / "out", *words) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_nothing_is_replaced_unasked_and_a_clean_photo_never(clean, tmp_path, capsys):
    originals = contents(clean)
    for source, output in [(clean, clean), (clean, clean / "out"), (clean / "a.png", clean)]:
        assert synth(source, output, "-d", "haze", "--overwrite") == 1
    assert contents(clean) == originals

    synth(clean, tmp_path / "out", "-d", "haze")
    hazy = contents(tmp_path / "out")
    assert synth(clean, tmp_path / "out", "-d", "snow") == 1
    assert "--overwrite" in capsys.readouterr().err
    assert contents(tmp_path / "out") == hazy
    assert synth(clean, tmp_path / "out", "-d", "snow", "--overwrite") == 0
    assert contents(tmp_path / "out") != hazy


def test_two_photos_of_one_name_are_refused(clean, tmp_path, capsys):
    shutil.copy(clean / "a_1.JPG", clean / "a.jpg")
    assert synth(clean, tmp_path / "out", "-d", "haze") == 1
    assert "a.jpg and" in capsys.readouterr().err


def test_bad_photos_are_named_and_the_rest_are_written(clean, tmp_path, capsys, monkeypatch):
    (clean / "a.png").write_bytes((clean / "a.png").read_bytes()[:200])
    monkeypatch.setattr(mix, "MAX_PIXELS", 1000)
    assert synth(clean, tmp_path / "out", "-d", "haze") == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "a.png" in first
    assert "a_1.JPG: 120×90 is over" in second
    assert list(contents(tmp_path / "out")) == ["trip/café 2.5.png"]


def test_a_plugin_is_used_by_name_and_its_result_is_checked(clean, tmp_path, capsys):
    (tmp_path / "gain.py").write_text(
        "from unmurk import DEGRADATIONS\n"
        "@DEGRADATIONS.register('synth_test_gain')\n"
        "class Gain:\n"
        "    def __init__(self, gain): self.gain = float(gain)\n"
        "    def __call__(self, clean, rng): return clean * self.gain\n"
    )
    plugin = ["--plugin", str(tmp_path / "gain.py")]
    assert synth(clean, tmp_path / "out", "-d", "synth_test_gain: {gain: 2}", *plugin) == 0
    assert np.array_equal(read_rgb(tmp_path / "out/a.png"), (2 * read_rgb(clean / "a.png").astype(int)).clip(max=255))
    assert synth(clean, tmp_path / "nan", "-d", "synth_test_gain: {gain: nan}", *plugin) == 1
    assert "must return finite floats" in capsys.readouterr().err


def test_help_names_every_built_in_degradation(capsys):
    with pytest.raises(SystemExit):
        main(["synth", "--help"])
    text = capsys.readouterr().out
    built_in = [name for name, kind in DEGRADATIONS.items() if kind.__module__.startswith("unmurk.data")]
    assert len(built_in) == 17
    assert all(f"{name}," in text for name in built_in)


def test_training_draws_from_pythons_generator_alone_and_validation_from_none(clean):
    training, validation = dataset(clean, "train"), dataset(clean)
    assert torch.equal(sample(training, 0, seed=1)["lq"], sample(pickle.loads(pickle.dumps(training)), 0, seed=1)["lq"])
    assert not torch.equal(sample(training, 0, seed=1)["lq"], sample(training, 0, seed=2)["lq"])
    assert torch.equal(sample(validation, 0, seed=1)["lq"], sample(validation, 0, seed=2)["lq"])


def test_the_mix_follows_its_weights_and_the_untouched_share(clean):
    degradations = ["low_light", {"motion_blur": {"weight": 3}}]
    training = dataset(clean, "train", degradations=degradations, untouched=0.2, gt_size=8)
    items = [sample(training, 0, seed) for seed in range(600)]
    shares = {kind: count / 600 for kind, count in Counter(item["subset"] for item in items).items()}
    assert shares == pytest.approx({"untouched": 0.2, "low_light": 0.2, "motion_blur": 0.6}, abs=0.05)
    assert all(torch.equal(item["lq"], item["gt"]) for item in items if item["subset"] == "untouched")


def test_crops_are_aligned_and_batch_even_from_a_small_photo(clean):
    training = dataset(clean, "train", degradations={"haze": {"density": 0.02}}, use_rot=True, as_integers=False)
    batch = torch.utils.data.default_collate([sample(training, seed % 3, seed) for seed in range(12)])
    assert (batch["lq"].shape, batch["lq"].dtype) == ((12, 3, 32, 32), torch.float32)
    assert 0 < (batch["lq"] - batch["gt"]).abs().max() < 0.025


def test_memory_disk_and_lmdb_give_the_same_samples(clean, tmp_path, monkeypatch, capsys):
    cached = dataset(clean, "train")
    monkeypatch.setattr(synthetic_dataset, "CACHE_BYTES", 0)
    uncached = dataset(clean, "train")
    assert "unmurk prepare --gt DIR clean.lmdb --tile-jpeg" in capsys.readouterr().err
    assert main(["prepare", "--gt", str(clean), str(tmp_path / "clean.lmdb"), "--tile-jpeg"]) == 0
    both = dataset([clean, tmp_path / "clean.lmdb"], "train")
    for index in range(3):
        expected = sample(cached, index, seed=index)["lq"]
        assert torch.equal(sample(uncached, index, seed=index)["lq"], expected)
        assert torch.equal(sample(both, 3 + index, seed=index)["lq"], expected)
    assert len({item["name"] for item in both}) == 6


def test_the_clean_side_of_a_paired_lmdb_is_the_target(clean, tmp_path):
    synth(clean, tmp_path / "dark", "-d", "low_light")
    main(["prepare", "--lq", str(tmp_path / "dark"), "--gt", str(clean), str(tmp_path / "pairs.lmdb")])
    assert np.array_equal(pixels(dataset(tmp_path / "pairs.lmdb")[0]["gt"]), read_rgb(clean / "a.png"))


def test_faults_in_a_dataset_stop_it_before_training(clean, tmp_path):
    with pytest.raises(UnmurkError, match="nowhere"):
        dataset(tmp_path / "nowhere")
    with pytest.raises(UnmurkError, match="untouched"):
        dataset(clean, untouched=5)
    (clean / "a.png").write_bytes(b"not a picture")
    with pytest.raises(UnmurkError, match=r"a\.png"):
        dataset(clean, "train")
    assert len(dataset(clean, "train", skip_bad=True)) == 2


def test_an_interrupted_run_goes_on(clean, tmp_path):
    assert synth(clean, tmp_path / "out", "-d", "snow", "--copies", "3") == 0
    whole = contents(tmp_path / "out")
    for file in sorted((tmp_path / "out").rglob("*.png"))[2:]:
        file.unlink()
    assert synth(clean, tmp_path / "out", "-d", "snow", "--copies", "3") == 0
    assert contents(tmp_path / "out") == whole
