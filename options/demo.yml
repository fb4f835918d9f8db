# What `unmurk demo` trains: a narrow FreANet, for about a minute on a CPU. No loss here needs a download.
_base_: base/fast.yml
datasets:
  train:
    dataroot: train.lmdb
    gt_size: 32
    shrink: [4, 8]  # so that a small crop shows most of a photo, and so how thick its haze is
    use_rot: true
    batch_size_per_gpu: 8
    num_worker_per_gpu: 0
network_g: {type: FreANet, width: 16, depths: [1, 1], units: 1}
train:
  total_iter: 220
  warmup_iter: 20
  optim_g: {lr: 8e-3}
  ema_decay: 0.98
  losses:
    pixel: {type: L1Loss}
    frequency: {type: FFTL1Loss, loss_weight: 0.1}
val: {mode: reduced}
logger: {print_freq: 50}
