"""UnmurkNet and Muon in the trainer."""

from pathlib import Path

import pytest

import unmurk
from unmurk.images import read_photo, write_image


@pytest.fixture
def two_scales(project, write_pairs):
    pairs = write_pairs("set")
    Path("options.yml").write_text(f"""
name: run
datasets:
  train: {{{pairs}, gt_size: 12, frame_share: [0.7, 1], batch_size_per_gpu: 2, num_worker_per_gpu: 0}}
  val: {{{pairs}}}
network_g: {{type: UnmurkNet, context: [8, 16], grid: 4, detail: [8], frame_side: 16}}
train:
  total_iter: 12
  ema_decay: 0.5
  optim_g: {{type: Muon, lr: 1e-2, weight_decay: 0.1}}
  match_exposure: true
  losses: {{pixel: {{type: MSELoss}}}}
  frame_losses: {{pixel: {{type: PSNRLoss, loss_weight: 0.01}}}}
logger: {{print_freq: 1, save_checkpoint_freq: 4, use_tb_logger: false}}
""")
    return project


def test_it_learns_and_resumes_exactly(two_scales):
    two_scales.train("name=whole")
    losses = two_scales.state("whole")["history"]["losses/l_frame_pixel"]
    assert losses[12] < losses[1] - 0.02  # 2 dB
    two_scales.train("train:total_iter=5", "datasets:train:num_worker_per_gpu=1")
    two_scales.train("--auto_resume")
    two_scales.assert_same("run", "whole")


def test_two_ranks_match_one_at_twice_the_batch(two_scales, start, rendezvous):
    two_scales.train("name=one", "train:accumulate=2")
    ranks = [start(RANK=rank, WORLD_SIZE="2", **rendezvous) for rank in "01"]
    assert [rank.finish()[0] for rank in ranks] == [0, 0]
    two_scales.assert_same("run", "one", tolerance=1e-4)


def test_testing_and_restoring_give_one_picture(two_scales):
    two_scales.train()
    two_scales.run("test")
    restore = unmurk.load("experiments/run/models/net_g_best.safetensors")
    tested = read_photo(Path("results/run/visualization/val/0.png")).pixels
    assert (restore(read_photo(Path("set/lq/0.png")).pixels) == tested).all()


def test_matched_crops_are_not_blamed_for_exposure(two_scales):
    for clean in Path("set/gt").iterdir():
        write_image(Path("set/lq", clean.name), read_photo(clean).pixels // 2)
    two_scales.train("train:total_iter=1")
    two_scales.train("name=plain", "train:total_iter=1", "train:match_exposure=false")
    matched, plain = (two_scales.state(name, 1)["history"]["losses/l_pixel"][1] for name in ("run", "plain"))
    assert matched < 1e-4 < 0.05 < plain


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["network_g:context=[]"], "need a net that sees the whole frame"),
        (["train:frame_losses:pixel=null"], "Name at least one"),
        (["train:frame_losses:pixel:type=PSNR"], "PSNRLoss"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(two_scales, words, message):
    assert message in two_scales.train(*words, status=1)


def test_a_set_without_frames_is_refused(project):
    assert "needs the frame" in project.train("network_g:type=UnmurkNet", status=1)
