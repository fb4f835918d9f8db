from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unmurk import UnmurkError
from unmurk.cli import main
from unmurk.config import plain_yaml
from unmurk.config.loading import load_options

EXAMPLE = """\
name: my_run                    # a comment
model_type: RestorationModel
manual_seed: 0
datasets:
  train: {name: mine, type: PairedDataset, dataroot: train.lmdb, gt_size: 256, batch_size_per_gpu: 4}
  val: {name: mine-val, type: PairedDataset, dataroot_lq: val/hazy, dataroot_gt: val/clear}
network_g: {type: FreANet, preset: dehaze}
train:
  total_iter: 1000
  optim_g: {type: Adam, lr: 1e-4}
  losses:
    pixel: {type: L1Loss}
    frequency: {type: FFTL1Loss, loss_weight: 0.1}
    contrast: {type: ContrastiveVGGLoss, loss_weight: 0.05}
logger: {print_freq: 100, save_checkpoint_freq: 500}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("example.yml", EXAMPLE)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def fault(file="example.yml", *overrides):
    with pytest.raises(UnmurkError) as raised:
        load_options(file, overrides)
    return str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(encoding):
    saved = write("windows.yml", f"# réglé\n{EXAMPLE}".replace("\n", "\r\n").encode(encoding))
    assert load_options(saved) == load_options("example.yml")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("1e-4", 0.0001), ("1E+3", 1000.0), ("!!float 5e3", 5000.0), ("255.", 255.0), ("-1", -1), ("1_000", 1000)],
        *[("010", "010"), ("1:30", "1:30"), ("2024-01-31", "2024-01-31"), ("~", None), ("'1e-4'", "1e-4")],
    ],
)
def test_scalars(text, value):
    assert repr(plain_yaml.parse(f"key: {text}", "text")["key"]) == repr(value)


@given(st.text("01e-+._:naul~ #é", max_size=5) | st.floats(allow_nan=False) | st.integers() | st.booleans())
@settings(derandomize=True, deadline=None)
def test_what_is_stored_reads_back(value):
    assert repr(plain_yaml.parse(plain_yaml.dump({"key": value}), "text")["key"]) == repr(value)


def test_anchors_and_merge_keys():
    text = """
    shared: &shared {type: PairedDataset, gt_size: 64}
    datasets:
      train: &train {<<: *shared, dataroot: a}
      val: {<<: *train, dataroot: b}
    """
    options = load_options(write("merged.yml", text), ["datasets:train:gt_size=32"])
    assert options.datasets["val"].undeclared == {"gt_size": 64, "dataroot": "b"}
    assert options.name == "merged"


def test_bases_merge_in_order_and_a_shared_one_comes_once():
    write("sub/first.yml", "_base_: ../example.yml\ntrain: {total_iter: 1, grad_clip: 1, losses: {contrast: null}}")
    write("sub/second.yml", "_base_: ../example\ntrain: {grad_clip: 2}")
    train = load_options(write("top.yml", "_base_: [sub/first.yml, sub/second.yml]\ntrain: {optim_g: {lr: 3}}")).train
    assert (train.total_iter, train.grad_clip, train.optim_g.type, train.optim_g.lr) == (1, 2, "Adam", 3)
    assert list(train.all_losses) == ["pixel", "frequency"]


def test_one_way_of_saying_a_thing_replaces_the_other():
    options = load_options("example.yml", ["train:total_epochs=2", "datasets:val:dataroot=val.lmdb"])
    assert options.train.total_iter is None and options.datasets["val"].undeclared == {"dataroot": "val.lmdb"}
    assert "not both" in fault(write("both.yml", "train: {total_iter: 1, total_epochs: 1}"))


def test_delete_replaces_a_mapping():
    options = load_options("example.yml", ["network_g={_delete_: true, type: MSRResNet}"])
    assert options.network_g.plain() == {"type": "MSRResNet"}


def test_overrides_add_drop_and_keep_text_whole():
    overrides = ["manual_seed=77", "train:ema_decay=0.5", "train:losses:pixel=none", "name=007", "datasets:val=null"]
    options = load_options("example.yml", [*overrides, "datasets:train:dataroot=C:\\my data #2\\a=b: c"])
    assert (options.manual_seed, options.train.ema_decay, options.name) == (77, 0.5, "007")
    assert "pixel" not in options.train.all_losses and not options.sets_of("val")
    assert options.datasets["train"].undeclared["dataroot"] == "C:\\my data #2\\a=b: c"


@pytest.mark.parametrize("name", ["dehaze_freanet", "dehaze_freanet.yml", "options/dehaze_freanet.yml"])
def test_packaged_recipes_are_found_from_anywhere_and_can_be_bases(name):
    assert load_options(name).network_g.type == "FreANet"
    assert load_options(write("mine.yml", f"_base_: {name}")).train == load_options(name).train


def test_a_local_file_wins_over_a_recipe_and_may_inherit_from_it():
    write("dehaze_freanet.yml", "_base_: dehaze_freanet.yml\nmanual_seed: 5")
    options = load_options("dehaze_freanet.yml")
    assert (options.manual_seed, options.network_g.type) == (5, "FreANet")


def test_plugins_are_relative_to_the_file_that_names_them():
    write("sub/net.py", "import unmurk\n@unmurk.ARCHITECTURES.register()\ndef OptionsTestNet(depth: int): ...")
    write("sub/base.yml", "plugins: net.py\nnetwork_g: {type: OptionsTestNet}")
    assert fault(write("top.yml", "_base_: sub/base.yml")) == "sub/base.yml: network_g.depth: is missing"


@pytest.mark.parametrize(
    ("path", "nearest"),
    [
        ("train:ema_decy", "ema_decay"),
        ("path:pretrain_netwrk_g", "pretrain_network_g"),
        ("manual_sed", "manual_seed"),
        ("logger:wandb:projet", "project"),
        ("network_g:presett", "preset"),
        ("train:losses:pixel:loss_wieght", "loss_weight"),
        ("train:optim_g:weight_decy", "weight_decay"),
        ("datasets:train:gt_sise", "gt_size"),
        ("datasets:train:batch_size", "batch_size_per_gpu"),
    ],
)
@pytest.mark.parametrize("value", ["1", "null"])
def test_an_unknown_key_gets_its_file_its_path_and_the_nearest(path, nearest, value):
    keys = path.split(":")
    write("base.yml", "_base_: example.yml\n" + ": {".join(keys) + f": {value}" + "}" * (len(keys) - 1))
    message = f"{'.'.join(keys)}: unknown key. Did you mean '{nearest}'?"
    assert fault(write("top.yml", "_base_: base.yml\ntrain: {total_iter: 5}")) == f"base.yml: {message}"
    assert fault("example.yml", f"{path}={value}") == f"--force_yml: {message}"


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("network_g:type=FreeNet", "Did you mean 'FreANet'"),
        ("train:optim_g:type=adamw", "Did you mean 'AdamW'"),
        ("train:scheduler={type: CosineLR}", "Did you mean 'CosineAnnealingLR'"),
        ("train:scheduler={type: MultiStepLR}", "train.scheduler.milestones: is missing"),
        ("train:losses:contrst=null", "Did you mean 'contrast'"),
        ("val:protocol=rbg", "val.protocol"),
        ("datasets:vall={dataroot: x}", "Did you mean 'val'"),
        ("datasets:val_2={name: mine-val}", "two sets"),
        ("datasets:val={type: PairedImageDataset, use_hflp: true}", "Did you mean 'use_hflip'"),
        ("network_g={_delete_: true, type: SwinIR, embed_dims: 6}", "Did you mean 'embed_dim'"),
        ("model_type=SRModel", "train.losses: SRModel would ignore this"),
        ("network_g:width=wide", "network_g.width: should be a valid integer"),
        ("datasets:train:gt_size=0", "datasets.train.gt_size: should be greater than 0"),
        ("train:total_iter=1.5", "train.total_iter"),
        ("train:grad_clip=true", "should be a number"),
        ("train:optim_g:lr=nan", "finite"),
        ("train:ema_decay=1", "less than 1"),
        ("train=5", "train: should hold keys and values"),
        ("name=../up", "cannot name a file"),
        ("train:total_iter", "write keys and a value"),
        ("train.total_iter=5", "train:total_iter"),
    ],
)
def test_wrong_values_are_explained(override, expected):
    assert expected in fault("example.yml", override)


@pytest.mark.parametrize("misplaced", ["ema_decay", "val:ema_decay", "net_d_iters", "train:lq", "logger:network_d"])
def test_a_stock_model_takes_a_key_only_where_it_reads_it(misplaced):
    write("gan.yml", "model_type: SRGANModel\nnetwork_d: {type: VGGStyleDiscriminator}\ntrain: {net_d_iters: 1}")
    assert load_options("gan.yml").train.undeclared == {"net_d_iters": 1}
    assert f"{misplaced.replace(':', '.')}: unknown key" in fault("gan.yml", f"{misplaced}=1")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "not an option file"),
        ("- a list", "not an option file"),
        ("train:\n\ttotal_iter: 1", "line 2"),
        ("name: a\nname: b", "line 2: 'name' is given twice"),
        ("name: caf\xe9".encode("latin-1"), "not UTF-8"),
        ("name:\xa0a\nscale: 1", "no-break spaces"),
        ("1: 2", "should be strings"),
        ("_base_: bad.yml", "circle"),
        ("_base_: dehaze_frenet.yml", "Did you mean 'dehaze_freanet.yml'"),
        ("name: &loop [*loop]", "aliases"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(30)), "aliases"),
        ("name: " + "[" * 5000, "not valid YAML"),
        ("#" * 2**21, "over 1 MiB"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_file_is_named_with_the_cause(content, expected):
    message = fault(write("bad.yml", content))
    assert "bad.yml" in message and expected in message


def test_nothing_runs_as_code():
    tag = "!!python/object/apply:os.mkdir [ran]"
    assert "not allowed" in fault(write("tagged.yml", f"name: {tag}"))
    for override in (f"name={tag}", "train:optim_g:betas=[__import__('os').mkdir('ran')]", 'a"]=open("ran","w")#=1'):
        fault("example.yml", override)
    assert not Path("ran").exists()


def test_a_command_stops_before_it_makes_anything(capsys):
    assert main(["train", "-opt", "example.yml", "--force_yml", "train:ema_decy=0.9", "logger:print_frq=1"]) == 1
    assert capsys.readouterr().err.count("unknown key") == 2
    assert main(["train", "-opt", "lowlight_freanet.yml"]) == 1
    assert "unmurk prepare" in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["example.yml"]
