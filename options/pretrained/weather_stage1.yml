# The first stage of the shipped model `weather`: the small FA-Mamba on synthetic snow and raindrops.
_base_: ../base/famamba.yml
network_g: {preset: small}
datasets:
  train:
    type: MixedDataset
    gt_size: 96
    use_hflip: true
    batch_size_per_gpu: 4
    num_worker_per_gpu: 0
    sets:
      photos: &weather
        type: SyntheticDataset
        dataroot: [datasets/photos/train/day, datasets/photos/train/night]
        degradations: [snow, raindrops]
        untouched: 0.1
        weight: 0.4
      indoor: {<<: *weather, dataroot: datasets/lolv1/train.lmdb, weight: 0.3}
      outdoor: {<<: *weather, dataroot: datasets/dense-haze/train.lmdb, weight: 0.3}
  val: &scored {name: weather-val, type: SyntheticDataset, dataroot: datasets/photos/val, degradations: [snow, raindrops], copies: 4}
  val_clean: {<<: *scored, name: clean-val, untouched: 1, copies: 1}
train:
  total_iter: 12000
  warmup_iter: 100
  optim_g: {lr: 8e-4, betas: [0.9, 0.99]}
  scheduler: {_delete_: true, type: CosineAnnealingLR, eta_min: 1e-6}
  ema_decay: 0.998
  grad_clip: 0.1
  activation_checkpointing: false
  losses:
    frequency: {type: FFTL1Loss, loss_weight: 0.005}
    perceptual: null  # its VGG passes would take longer than the net's
logger: {save_checkpoint_freq: 1000}
