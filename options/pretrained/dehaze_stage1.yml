# The first stage of the shipped model `dehaze`: FreANet-S on synthetic haze and Dense-Haze.
_base_: ../base/freanet.yml
network_g: {preset: small}
datasets:
  train:
    type: MixedDataset
    gt_size: 80
    shrink: [1.5, 7]  # a small crop alone cannot tell haze from a pale wall
    use_rot: false  # haze thickens toward the top
    batch_size_per_gpu: 6
    num_worker_per_gpu: 0
    sets:
      photos: &hazy
        type: SyntheticDataset
        dataroot: datasets/photos/train/day
        degradations: [haze: {density: [0.8, 4], airlight: [0.6, 0.98], tint: 0.06}]
        untouched: 0.25
        weight: 0.33
      indoor: {<<: *hazy, dataroot: datasets/lolv1/train.lmdb, weight: 0.4}
      outdoor: {<<: *hazy, dataroot: datasets/dense-haze/train.lmdb, weight: 0.12}
      night: {<<: *hazy, dataroot: datasets/photos/train/night, untouched: 1, weight: 0.03}
      real: {dataroot: datasets/dense-haze/train.lmdb, benchmark: dense-haze, shrink: [3, 7], weight: 0.12}
  val: &scored {name: haze-val, type: SyntheticDataset, dataroot: datasets/photos/val, degradations: [haze], copies: 4}
  val_clean: {<<: *scored, name: clean-val, untouched: 1, copies: 1}
train:
  total_iter: 7000
  warmup_iter: 100
  optim_g: {lr: 6e-4, betas: [0.9, 0.99]}
  precision: bf16
  ema_decay: 0.998
  losses: {contrast: null}  # its VGG passes would slow every step
logger: {save_checkpoint_freq: 700}
