# The shipped model `famamba-weather`: the small FA-Mamba on synthetic snow and raindrops. docs/models.md has the data.
_base_: [../base/famamba.yml, ../base/fast.yml]
network_g: {preset: small}
datasets:
  train:
    type: MixedDataset
    gt_size: 80
    use_hflip: true
    batch_size_per_gpu: 4
    num_worker_per_gpu: 0
    sets:
      photos: &weather
        type: SyntheticDataset
        dataroot: datasets/photos/train.lmdb
        degradations: [snow, raindrops]
        untouched: 0.1
        weight: 0.85
      # A bright background that is out of focus must not pass for near flakes.
      blurred: {<<: *weather, before: [defocus_blur: {radius: [4, 12]}], untouched: 0.4, weight: 0.15}
  val: {name: weather-val, type: SyntheticDataset, dataroot: datasets/photos/val/road, degradations: [snow, raindrops], copies: 2}
train:
  total_iter: 6000
  ema_decay: 0.998
  losses:
    pixel: {_delete_: true, type: PSNRLoss, loss_weight: 0.01, ceiling: 40}
val: {mode: patches}
logger: {save_checkpoint_freq: 6000, half_weights: true}
