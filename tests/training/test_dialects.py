"""Files with the keys that Restormer, Retinexformer, NAFNet and BasicSR use in theirs."""

from pathlib import Path

import pytest

from unmurk import UnmurkError
from unmurk.config.loading import load_options
from unmurk.weights import load_weights

FOLDERS = "dataroot_gt: pairs/gt, dataroot_lq: pairs/lq, io_backend: {type: disk}"
LOADER = "filename_tmpl: '{}', use_shuffle: true, num_worker_per_gpu: 0, batch_size_per_gpu: 3, prefetch_mode: ~"
SHARED = """
name: run
scale: 1
num_gpu: 2
path: {pretrain_network_g: ~, strict_load_g: true, resume_state: ~}
logger: {print_freq: 4, save_checkpoint_freq: !!float 4e0, use_tb_logger: false, wandb: {project: ~, resume_id: ~}}
"""
RESTORMER = f"""{SHARED}
model_type: ImageCleanModel
datasets:
  train: {{type: Dataset_PairedImage, {FOLDERS}, {LOADER}, geometric_augs: true,
          gt_size: 16, gt_sizes: [8, 16], mini_batch_sizes: [3, 1], iters: [6, 6]}}
  val: {{type: Dataset_PairedImage, {FOLDERS}}}
network_g: {{type: RetinexFormer, in_channels: 3, out_channels: 3, n_feat: 4, stage: 1, num_blocks: [1, 1, 1]}}
train:
  total_iter: 12
  warmup_iter: -1
  use_grad_clip: true
  scheduler: {{type: CosineAnnealingRestartCyclicLR, periods: [4, 8], restart_weights: [1, 1], eta_mins: [3e-4, 1e-6]}}
  mixing_augs: {{mixup: true, mixup_beta: 1.5, use_identity: true}}
  optim_g: {{type: Adam, lr: !!float 2e-4}}
  pixel_opt: {{type: L1Loss, loss_weight: 1, reduction: mean}}
val:
  window_size: 8
  rgb2bgr: true
  use_image: false
  max_minibatch: 8
  metrics: {{psnr: {{type: calculate_psnr, crop_border: 0, test_y_channel: false}}}}
"""
NAFNET = f"""{SHARED}
model_type: ImageRestorationModel
datasets:
  train: {{type: PairedImageDataset, {FOLDERS}, {LOADER}, gt_size: 8, use_flip: false, use_rot: true}}
  val: {{type: PairedImageDataset, {FOLDERS}}}
network_g: {{type: NAFNetLocal, width: 4, enc_blk_nums: [1], middle_blk_num: 1, dec_blk_nums: [1]}}
train:
  total_iter: 12
  optim_g: {{type: AdamW, lr: 1e-3, weight_decay: 0., betas: [0.9, 0.9]}}
  scheduler: {{type: TrueCosineAnnealingLR, T_max: 12, eta_min: 1e-7}}
  pixel_opt: {{type: PSNRLoss, loss_weight: 1, reduction: mean}}
val:
  metrics: {{ssim: {{type: calculate_ssim, crop_border: 0, test_y_channel: false}}}}
"""


def loaded(text, *overrides):
    Path("theirs.yml").write_text(text)
    return load_options("theirs.yml", overrides)


@pytest.mark.parametrize(
    ("text", "detail"),
    [(RESTORMER, ("size_multiple", 8)), (NAFNET, ("inference", "local"))],
    ids=["Restormer", "NAFNet"],
)
def test_a_file_trains_tests_and_resumes_exactly(project, write_pairs, text, detail):
    pytest.importorskip("spandrel")
    write_pairs("pairs", height=21, width=27)
    Path("options.yml").write_text(text)
    project.train()
    project.train("name=resumed", "path:resume_state=experiments/run/training_states/4.state")
    project.assert_same("run", "resumed")
    project.run("test")
    weights = load_weights(Path("experiments/run/models/net_g_latest.safetensors"))
    assert detail in weights.details.items() and weights.build()


def test_the_translation_keeps_their_meaning(project):
    options = loaded(RESTORMER)
    assert (
        options.train.plain().items()
        >= {
            "grad_clip": 0.01,
            "mixup": {"beta": 1.5, "probability": 0.5},
            "progressive": {"iters": [6, 6], "gt_sizes": [8, 16], "batch_sizes": [3, 1]},
        }.items()
    )
    assert options.datasets["train"].use_rot and options.val.protocol == "lol"
    assert (
        loaded(RESTORMER, "train:use_grad_clip=false", "train:mixing_augs:mixup=false")
        .train.plain()
        .keys()
        .isdisjoint({"grad_clip", "mixup"})
    )
    options = loaded(NAFNET)
    assert (options.train.grad_clip, options.val.protocol, options.datasets["train"].use_hflip) == (
        0.01,
        "gopro",
        False,
    )


@pytest.mark.parametrize(
    ("override", "name"),
    [
        ("train:pixel_opt:toY=true", "toY"),
        ("val:grids=true", "grids"),
        ("datasets:train:filename_tmpl='{}x2'", "filename_tmpl"),
        ("datasets:train:type=Dataset_GaussianDenoising", "Dataset_GaussianDenoising"),
    ],
)
def test_what_has_no_translation_is_refused_by_name(project, override, name):
    with pytest.raises(UnmurkError, match=name):
        loaded(NAFNET, override)


@pytest.mark.parametrize(
    "text",
    [
        """
        model_type: RealESRGANModel
        l1_gt_usm: true
        resize_prob2: [0.3, 0.4, 0.3]
        second_blur_prob: 0.8
        gt_size: 256
        queue_size: 180
        datasets:
          train: {type: RealESRGANDataset, meta_info: a.txt, gt_size: 256, kernel_list2: [iso], final_sinc_prob: 0.8}
          val: {type: SingleImageDataset, dataroot_lq: a, io_backend: {type: disk}}
        network_d: {type: UNetDiscriminatorSN, num_in_ch: 3}
        train: {ldl_opt: {type: L1Loss}, gan_opt: {type: GANLoss}, optim_d: {type: Adam}, net_d_init_iters: 0}
        """,
        """
        model_type: VideoRecurrentModel
        datasets:
          train: {type: Vimeo90KRecurrentDataset, num_frame: -1, interval_list: [1], random_reverse: false,
                  flip_sequence: true}
          val: {type: VideoRecurrentTestDataset, cache_data: true, num_frame: -1}
        network_g: {type: BasicVSR, spynet_path: a.pth}
        train: {fix_flow: 5000, flow_lr_mul: 0.125}
        """,
        """
        model_type: EDVRModel
        datasets:
          train: {type: REDSDataset, dataroot_flow: ~, val_partition: REDS4, interval_list: [1], use_hflip: true}
          val: {type: VideoTestDataset, meta_info_file: a.txt, cache_data: false, padding: reflection_circle}
        network_g: {type: EDVR, center_frame_idx: ~, hr_in: false, with_tsa: true}
        train: {tsa_iter: 50000, dcn_lr_mul: 1}
        """,
        """
        model_type: StyleGAN2Model
        datasets:
          train: {type: FFHQDataset, use_hflip: true, mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5]}
        network_g: {type: StyleGAN2Generator, out_size: 256, resample_kernel: [1, 3, 3, 1], lr_mlp: 0.01}
        network_d: {type: StyleGAN2Discriminator, out_size: 256}
        train: {r1_reg_weight: 10, path_batch_shrink: 2, path_reg_weight: 2, net_g_reg_every: 4, net_d_reg_every: 16,
                mixing_prob: 0.9, net_d_iters: 1, net_d_init_iters: 0}
        """,
        """
        model_type: VideoRecurrentGANModel
        datasets:
          train: {type: REDSRecurrentDataset, dataroot_flow: ~, meta_info_file: a.txt, val_partition: REDS4,
                  gt_size: 256,
                  test_mode: false, num_frame: 15, interval_list: [1], random_reverse: false, use_hflip: true,
                  use_rot: true}
        network_d: {type: VGGStyleDiscriminator}
        train: {lr_flow: 0, fix_flow: ~, optim_d: {type: Adam}, gan_opt: {type: GANLoss}, net_d_iters: 1,
                  net_d_init_iters: 0}
        """,
        """
        model_type: HiFaceGANModel
        datasets:
          train: {type: PairedImageDataset, meta_info_file: a.txt, filename_tmpl: '{}', color: y, gt_size: 512,
                  use_rot: false}
        network_g: {type: HiFaceGAN, use_vae: false, norm_g: spectralspadebatch3x3, is_train: false}
        network_d: {type: HiFaceGANDiscriminator}
        train: {feature_matching_opt: {type: GANFeatLoss}, gan_opt: {type: MultiScaleGANLoss}, optim_d: {type: Adam},
                net_d_iters: 1, net_d_init_iters: 0}
        val: {pbar: false}
        """,
    ],
    ids=["Real-ESRGAN and LDL", "Vimeo90K", "EDVR", "StyleGAN2", "REDS", "HiFaceGAN and ECBSR"],
)
def test_the_keys_of_stock_files_pass_the_checks_and_junk_does_not(project, text):
    loaded(text)
    with pytest.raises(UnmurkError, match="client_keys: unknown key"):
        loaded(text, "datasets:train:client_keys=1")
