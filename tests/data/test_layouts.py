import shutil

import cv2
import numpy as np
import pytest
from miniatures import PUBLISHED, REPACKAGED, picture, save, write_miniature

from unmurk import LAYOUTS
from unmurk.cli import main
from unmurk.data.datasets import PairedDataset
from unmurk.data.hold_out import choose_scenes
from unmurk.data.layouts import Layout, Split
from unmurk.data.store import Store
from unmurk.images import write_image

TREES = PUBLISHED | REPACKAGED
OFFICIAL_VAL = ("dpdd", "dense-haze", "nh-haze")


@pytest.fixture
def download(tmp_path):
    return tmp_path / "download"


@pytest.fixture
def prepare(download, tmp_path):
    def run(*flags, root=download):
        assert main(["prepare", str(root), str(tmp_path / "out"), *flags]) == 0
        return {path.stem: Store(path) for path in (tmp_path / "out").glob("*.lmdb")}

    return run


@pytest.fixture
def refusal(download, tmp_path, capsys):
    def run(*flags):
        assert main(["prepare", str(download), str(tmp_path / "out"), *flags]) == 1
        return capsys.readouterr().err

    return run


def files_in(store):
    records = map(store.record, range(len(store)))
    return {(record["lq"]["file"], record.get("gt", {}).get("file")) for record in records}


def test_every_built_in_layout_has_a_miniature():
    assert set(LAYOUTS) == set(PUBLISHED)


@pytest.mark.parametrize("tree", TREES)
def test_is_recognised_paired_and_split(tree, download, prepare):
    write_miniature(tree, download)
    stores = prepare()
    layout = tree.split()[0]
    assert {store.layout for store in stores.values()} == {layout}

    found = {split: files_in(store) for split, store in stores.items()}
    if "train" in found and layout not in OFFICIAL_VAL:
        val = found.pop("val")
        assert val
        assert {clean for _, clean in val}.isdisjoint(clean for _, clean in found["train"])
        found["train"] |= val
    assert found == {split: {row[1:] for row in TREES[tree] if row[0] == split} for split, _, _ in TREES[tree]}

    for store in stores.values():
        assert len({store.name(index) for index in range(len(store))}) == len(store)
        for side, image in store.load(0).images.items():
            original = cv2.imread(str(download / store.record(0)[side]["file"]), cv2.IMREAD_UNCHANGED)[..., ::-1]
            assert np.array_equal(
                image, original[10:-10, 10:-10] if (tree, side) == ("sots-indoor", "gt") else original
            )
        assert cv2.imread(str(store.path.with_suffix(".contact-sheet.png"))).std() > 10


@pytest.mark.parametrize(
    ("tree", "subsets"),
    [
        ("dpdd", {"1P0A0917": "outdoor", "1P0A0918": "indoor", "1P0A0984": "outdoor"}),
        ("hide", {"test-close-ups/3fromGOPR1037": "close-ups", "test-long-shot/4fromGOPR1040.MP4": "long-shot"}),
        ("rainds-real", {f"{s}/{n}": s for s in ("raindrop", "rainstreak", "rainstreak_raindrop") for n in (1, 79)}),
    ],
)
def test_subsets(tree, subsets, download, prepare):
    write_miniature(tree, download)
    path = prepare()["test"].path
    assert {item["name"]: item["subset"] for item in PairedDataset({"dataroot": path})} == subsets
    one = min(subsets.values())
    assert PairedDataset({"dataroot": path, "subset": one}).names == [name for name in subsets if subsets[name] == one]


def test_dpdd_without_labels_says_so(download, prepare, capsys):
    (write_miniature("dpdd", download) / "indoor_labels.npy").unlink()
    assert prepare()["test"].subsets == {}
    assert "lacks indoor_labels.npy" in capsys.readouterr().out


def test_dpdd_with_a_missing_capture_is_not_paired_one_off(download, refusal, tmp_path):
    (write_miniature("dpdd", download) / "dd_dp_dataset_png/test_c/source/1P0A0917.png").unlink()
    assert "1P0A0918.png" in refusal("--skip-bad")
    assert not (tmp_path / "out/test.lmdb").exists()


def test_gopro_keeps_sequences_in_names_and_holds_out_a_whole_video(download, prepare):
    write_miniature("gopro", download)
    stores = prepare()
    assert stores["test"].name(0) == "GOPR0384_11_00/blur/000001"
    train, val = ({file[6:14] for file, _ in files_in(stores[split])} for split in ("train", "val"))
    assert train.isdisjoint(val)


def test_a_repackaged_val_cut_from_the_test_split_is_never_used(download, prepare, capsys):
    write_miniature("gopro by Restormer", download)
    for side in ("input", "target"):
        shutil.copytree(download / f"test/GoPro/{side}", download / f"val/GoPro/{side}_crops")
        shutil.copytree(download / f"train/GoPro/{side}", download / f"train/GoPro/{side}_crops")
    stores = prepare()
    assert all(
        file.startswith("train/GoPro/input/") for split in ("train", "val") for file, _ in files_in(stores[split])
    )
    assert "val/GoPro/input_crops/" in capsys.readouterr().out


def test_nafnet_lmdbs_inside_a_download(download, prepare, basicsr_lmdb):
    write_miniature("gopro by Restormer", download)
    for side in ("input", "target"):
        basicsr_lmdb(download / f"test/GoPro/{side}", download / f"test/GoPro/{side}.lmdb")
        shutil.rmtree(download / f"test/GoPro/{side}")
    assert prepare()["test"].name(1) == "GOPR0385_11_01-1"


def test_near_twins_stay_on_one_side_of_the_hold_out(download, prepare):
    for number in range(60):
        scene = picture(f"scene {number % 20}", 44, 52)
        shift = number // 20  # another exposure from nearly the same place
        image = (scene[shift : shift + 40, :48] * (1 - 0.2 * shift)).astype(np.uint8)
        save(download / f"our485/high/{number}.png", image)
        save(download / f"our485/low/{number}.png", image // 8)
    stores = prepare()
    train, val = ({int(stores[split].name(i)) % 20 for i in range(len(stores[split]))} for split in ("train", "val"))
    assert val
    assert train.isdisjoint(val)


def test_hold_out_is_small_and_does_not_depend_on_order():
    scenes = [f"scene {number // 35}" for number in range(72_135)]
    assert choose_scenes(scenes) == choose_scenes(scenes[::-1])
    assert len(choose_scenes(scenes)) == 6
    assert choose_scenes(["only"] * 9) == set()


def test_several_benchmarks_are_named_and_each_can_be_chosen(download, prepare, refusal):
    for tree in ("gopro by Restormer", "hide by Restormer"):
        write_miniature(tree, download)
    message = refusal()
    assert "--layout gopro" in message
    assert "--layout hide" in message
    assert all("GoPro" in file for file, _ in files_in(prepare("--layout", "gopro")["test"]))


def test_look_alikes_are_not_guessed(download, prepare, refusal, capsys):
    write_miniature("dense-haze", download)
    (download / "Dense_Haze_NTIRE19").rename(download / "unpacked")
    assert "dense-haze or nh-haze" in refusal()
    assert len(prepare("--layout", "nh-haze")["train"]) == 3
    assert "do not confirm" in capsys.readouterr().out


def test_own_folders_are_not_taken_for_a_benchmark(download, refusal):
    write_miniature("lolv1 by Retinexformer", download)
    (download / "LOLv1").rename(download / "holiday")
    assert "--lq DIR --gt DIR" in refusal()
    assert "Found no split of RainDS real" in refusal("--layout", "rainds-real")
    assert "Did you mean 'lolv1'" in refusal("--layout", "lol1")


@pytest.mark.parametrize(
    ("tree", "inner", "splits"),
    [
        ("sots-outdoor", "SOTS/outdoor", {"test"}),
        ("lolv1", "eval15", {"test"}),
        ("dpdd by Restormer", "test/DPDD", {"test"}),
        ("gopro", "test", {"test"}),
        ("snow100k", "realistic", {"real"}),
        ("nh-haze", "NH-HAZE", {"train", "val", "test"}),
    ],
)
def test_one_inner_folder_is_enough(tree, inner, splits, download, prepare):
    stores = prepare(root=write_miniature(tree, download) / inner)
    assert {split: store.layout for split, store in stores.items()} == dict.fromkeys(splits, tree.split()[0])


def test_the_name_of_the_download_does_not_pull_a_val_folder_into_training(tmp_path, prepare):
    root = write_miniature("lolv1 by LLFormer", tmp_path / "train") / "LOL"
    shutil.copytree(root / "test", root / "val")
    assert {split: len(store) for split, store in prepare(root=root).items()} == {"train": 3, "val": 1, "test": 2}


def test_sots_is_never_prepared_for_training(download, refusal):
    write_miniature("sots-indoor", download)
    assert "Found no split of RESIDE ITS" in refusal("--layout", "reside-its")


def test_a_benchmarks_name_over_other_folders_says_what_is_missing(tmp_path, capsys):
    for side in ("input", "ground_truth"):
        save(tmp_path / f"LFDOF-sample/{side}/IMG_1.png", picture(side, 4, 4))
    assert main(["prepare", str(tmp_path / "LFDOF-sample"), str(tmp_path / "out")]) == 1
    assert "Found no split of LFDOF" in capsys.readouterr().err


def test_two_copies_are_not_merged(download, refusal):
    for name in [f"{copy}/eval15/{side}/{n}.png" for copy in "ab" for side in ("low", "high") for n in range(15)]:
        save(download / name, picture(name, 4, 4))
    assert "b/eval15/low" in refusal()


def test_report_is_truthful_about_a_partial_copy(download, prepare, capsys):
    write_miniature("dense-haze", download)
    for file in download.rglob("5[15]_*"):
        file.unlink()
    save(download / "Dense_Haze_NTIRE19/GT/07_GT.png", picture("lone", 40, 48))
    assert set(prepare()) == {"train", "val"}
    report = capsys.readouterr().out
    assert "3 pairs" in report
    assert "45 EXPECTED" in report
    assert "test: not in this download" in report
    assert "07_GT.png" in report


def test_bad_files_of_every_split_are_listed_at_once(download, prepare, refusal):
    write_miniature("lolv1", download)
    (download / "our485/high/5.png").unlink()
    (download / "eval15/high/79.png").write_bytes(b"")
    message = refusal()
    assert "our485/low/5.png" in message
    assert "eval15/high/79.png" in message
    assert len(prepare("--skip-bad")["test"]) == 1


def test_a_users_layout(download, prepare, monkeypatch):
    monkeypatch.setattr(LAYOUTS, "_entries", dict(LAYOUTS))  # so that it is gone afterwards
    folders = [("murky", "crisp")]
    LAYOUTS.add("mine", Layout("Mine", "my dives", folders, {"train": Split(expected=[3])}, names=r"dive\d+"))
    for side in folders[0]:
        for number in range(3):
            save(download / f"{side}/dive{number}.png", picture(f"{side}{number}", 20, 20))
    assert {split: len(store) for split, store in prepare().items()} == {"train": 2, "val": 1}


def test_real_copies_need_no_flags(real_data, prepare, tmp_path):
    stores = prepare(root=real_data / "Dense-Haze")
    assert {split: len(store) for split, store in stores.items()} == {"train": 45, "val": 5}
    shutil.rmtree(tmp_path / "out")
    stores = prepare(root=real_data / "LOLv1")
    assert len(stores["train"]) + len(stores["val"]) == 485
    errors = [
        (item["lq"] - item["gt"]).double().square().mean() for item in PairedDataset({"dataroot": stores["test"].path})
    ]
    assert np.mean(-10 * np.log10(errors)) == pytest.approx(7.7733, abs=1e-4)


def write_files(root, names):
    for name in names:
        write_image(root / name, np.zeros((8, 8, 3), np.uint8))


def degraded_in(*stores):
    return sorted(degraded.rpartition("/")[2] for store in stores for degraded, _ in files_in(store))


def test_resides_first_release_trains_on_its_training_folder(download, prepare):
    names = (
        "train/ITS_haze/0001_01_0.9.png",
        "train/ITS_clear/0001.png",
        "val/haze/10001_01_0.8.png",
        "val/clear/10001.png",
    )
    write_files(download / "ITS", names)
    stores = prepare()
    assert (degraded_in(stores["train"]), degraded_in(stores["val"])) == (["0001_01_0.9.png"], ["10001_01_0.8.png"])


@pytest.mark.parametrize("flags", [[], ["--keep-test-scenes"]])
def test_ots_leaves_out_the_scenes_of_its_test_set(download, prepare, capsys, flags):
    scenes = ["0001", "0005", "0008", "1988"]
    write_files(
        download / "OTS_ALPHA", [f"OTS/{s}_0.8_0.04.jpg" for s in scenes] + [f"clear_images/{s}.jpg" for s in scenes]
    )
    assert [name[:4] for name in degraded_in(*prepare(*flags).values())] == (scenes if flags else ["0005", "0008"])
    assert ("Left out 2" in capsys.readouterr().out) != bool(flags)
    assert len(LAYOUTS["reside-ots"].test_scenes) == 492


def test_nhr_takes_its_test_split_from_the_authors_list(download, prepare):
    write_files(download, [f"000{scene}_{side}_1.png" for scene in range(4) for side in ("NighttimeHazy", "lowLight")])
    (download / "NHR_val.json").write_text('[{"img": "NHR/0002_NighttimeHazy_1.png"}]')
    stores = prepare()
    assert (
        degraded_in(stores["test"]) == ["0002_NighttimeHazy_1.png"] and len(stores["train"]) + len(stores["val"]) == 3
    )


def test_rainds_misnamed_test_image_is_paired(download, prepare):
    write_files(
        download / "RainDS_real/test_set", ["gt/217.png", "gt/218.png", "rainstreak/217.png", "rainstreak/IMG_7435.png"]
    )
    assert ("RainDS_real/test_set/rainstreak/IMG_7435.png", "RainDS_real/test_set/gt/218.png") in files_in(
        prepare()["test"]
    )
