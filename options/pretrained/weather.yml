# The shipped model `weather`: UnmurkNet on synthetic drops, streaks and snow. docs/models.md has the data.
_base_: ../base/fast.yml
network_g: {type: UnmurkNet, preset: detail}
datasets:
  train:
    type: MixedDataset
    gt_size: 96
    shrink: [1, 1.6]
    use_rot: false  # rain falls, and a drop shows the sky at its bottom
    after: [untouched: {weight: 3}, noise: {levels: [0.5, 3]}, jpeg: {quality: [60, 98]}]
    batch_size_per_gpu: 8
    num_worker_per_gpu: 0
    sets:
      drops: &wet
        type: SyntheticDataset
        dataroot: datasets/photos/train.lmdb
        # A veil, a soft background and the night are for other models to judge.
        before: [untouched: {weight: 14}, overcast, nightfall, haze: {density: [0.3, 2]}, defocus_blur: {radius: [2, 10]}]
        degradations:
          - raindrops
          - raindrops: {size: [8, 28], defocus: [0.6, 1.5]}
          - raindrops: {size: [3, 8], defocus: [0.15, 0.7], coverage: [0.06, 0.25]}
        weight: 0.42
      streaks: {<<: *wet, degradations: [rain_streaks: {weight: 5}, rain_streaks: {length: [40, 160], width: [2, 7]}], weight: 0.18}
      snow:
        <<: *wet
        degradations:
          - snow: {weight: 2}
          - snow: {size: [0.7, 1.6], density: [3000, 40000], opacity: [0.3, 1]}
          - snow: {size: [2, 7], density: [100, 2000], opacity: [0.5, 1]}
        weight: 0.22
      dry: {<<: *wet, degradations: [untouched], after: [], weight: 0.12}
      patterns: {<<: *wet, before: [patterned: {weight: 8}, blank], degradations: [untouched], after: [], weight: 0.06}
  val: {name: raindrop, dataroot_lq: datasets/real/raindrop/input, dataroot_gt: datasets/real/raindrop/gt}
  val_streaks: {name: rain-streaks, dataroot_lq: datasets/real/rain-streaks/input, dataroot_gt: datasets/real/rain-streaks/gt}
train:
  total_iter: 11000
  warmup_iter: 200
  optim_g: {lr: 2e-3, weight_decay: 0.05}
  ema_decay: 0.999
  losses:
    # With a high ceiling alone, the clean samples hold the net at the identity.
    pixel: {type: PSNRLoss, loss_weight: 0.02, ceiling: 26}
    restraint: {type: PSNRLoss, loss_weight: 0.001, ceiling: 42}
    structure: {type: SSIMLoss, loss_weight: 0.1}
val: {mode: scales}
logger: {print_freq: 1000, save_checkpoint_freq: 3000, half_weights: true}
