# The shipped model `freanet-lowlight`, on the data of lowlight.yml. docs/models.md says how to prepare it.
_base_: [../lowlight_freanet.yml, ../base/fast.yml]
datasets:
  train:
    _delete_: true
    type: MixedDataset
    gt_size: 64
    use_rot: false
    batch_size_per_gpu: 6
    num_worker_per_gpu: 0
    sets:
      detail: &real {dataroot: datasets/lolv1/train.lmdb, benchmark: lolv1, after: [untouched, noise: {levels: [0.3, 1.2]}], weight: 0.3}
      exposure: {<<: *real, shrink: [4.5, 6.2], after: [], weight: 0.52}  # as large as the mode's small copy
      day: &darkened
        type: SyntheticDataset
        dataroot: datasets/photos/train.lmdb
        shrink: [3, 6]
        before: [graded: {black: 0, least_mean: [0.36, 0.42]}]
        degradations: [low_light: {stops: [1.5, 5], unevenness: 0.7, spared: [0.7, 1], tint: 0.01, full_well: [20000, 300000]}]
        untouched: 0.45
        weight: 0.13
      night: {<<: *darkened, before: [nightfall], untouched: 0, weight: 0.05}
train:
  total_iter: 3600
  precision: bf16
  ema_decay: 0.997
  losses:
    frequency: {loss_weight: 0.02}
    structure: {type: SSIMLoss, loss_weight: 0.3}
val: {mode: toned, window: 64}
logger: {save_checkpoint_freq: 900, half_weights: true}
