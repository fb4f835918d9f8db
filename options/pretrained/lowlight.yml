# The shipped model `lowlight`: UnmurkNet on LOLv1 and on darkened photos. docs/models.md has the data.
_base_: ../benchmarks/lolv1.yml
network_g: {type: UnmurkNet, preset: lowlight}
datasets:
  train:
    _delete_: true
    type: MixedDataset
    gt_size: 80
    frame_share: [0.6, 1]
    use_rot: false  # skies are at the top
    batch_size_per_gpu: 12
    num_worker_per_gpu: 0
    sets:
      # Extra noise stands in for what saving the training pairs as JPEG removed.
      real: {dataroot: datasets/lolv1/train.lmdb, benchmark: lolv1, after: [untouched, noise: {levels: [0.3, 1.2]}], weight: 0.62}
      day: &darkened
        type: SyntheticDataset
        dataroot: datasets/photos/train.lmdb
        shrink: [2.5, 4]
        before: [graded: {black: 0, least_mean: [0.36, 0.42]}]
        degradations:
          - low_light: {stops: [2, 6.5], unevenness: 0.7, highlights: [0, 5], tint: 0.02}
          - low_light: {stops: [1.5, 5], unevenness: 0.7, spared: [0.7, 1], tint: 0.01, full_well: [20000, 300000]}
        after: [untouched, jpeg: {quality: [60, 95]}]
        weight: 0.14
      night:  # LOLv1 has no lamps and no black sky
        <<: *darkened
        before: [nightfall]
        degradations: [low_light: {stops: [2, 4.5], unevenness: 0.2, spared: [0.8, 1], tint: 0.01, full_well: [20000, 300000]}]
        weight: 0.1
      lit: {<<: *darkened, shrink: [1, 3], before: [graded: {black: 0, least_mean: [0.3, 0.4]}], after: [], untouched: 1, weight: 0.15}
      blank: {<<: *darkened, before: [blank], untouched: 0.5, weight: 0.01}
train:
  total_iter: 21000
  warmup_iter: 200
  optim_g: {type: Muon, lr: 3e-3, weight_decay: 0.02}
  scheduler: {type: CosineAnnealingLR, eta_min: 1e-5}
  grad_clip: 1
  ema_decay: 0.999
  precision: bf16
  match_exposure: true
  losses:
    pixel: {type: L1Loss}
    structure: {type: SSIMLoss, loss_weight: 0.5}
  frame_losses:
    pixel: {type: PSNRLoss, loss_weight: 0.005, ceiling: 36}
logger: {print_freq: 1000, save_checkpoint_freq: 3000}
