# The shipped model `lowlight`. It goes on from lowlight_freanet_short.yml, adding what that run never sees: whole
# frames, from which to judge exposure, and lamps and sky, which LOLv1's dark images lack. docs/models.md has the data.
_base_: ../lowlight_freanet_short.yml
path: {pretrain_network_g: experiments/lowlight_freanet_short/models/net_g_best.safetensors}
datasets:
  train:
    _delete_: true
    type: MixedDataset
    gt_size: 80
    shrink: [1, 6]
    use_rot: true
    batch_size_per_gpu: 6
    num_worker_per_gpu: 0
    sets:
      real: {dataroot: datasets/lolv1/train.lmdb, benchmark: lolv1, weight: 0.7}
      day: &uneven
        type: SyntheticDataset
        dataroot: datasets/photos/train/day
        degradations: [low_light: {stops: [0.3, 4], unevenness: 1.5, highlights: [0, 5], tint: 0.02}]
        untouched: 0.15
        weight: 0.16
      indoor: {<<: *uneven, dataroot: datasets/lolv1/train.lmdb, weight: 0.08}
      night:
        type: SyntheticDataset
        dataroot: datasets/photos/train/night
        degradations: [low_light: {stops: [1.5, 3.5], highlights: [3, 6], tint: 0.02}]
        shrink: [3, 7]  # only its lamps tell a night scene from an underexposed one
        weight: 0.06
train:
  total_iter: 2300
  warmup_iter: 50
  optim_g: {lr: 4e-4}
logger: {save_checkpoint_freq: 800}
