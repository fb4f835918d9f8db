# The shipped model `famamba-weather`: the small FA-Mamba on the data and losses of weather.yml.
_base_: weather.yml
network_g: {_delete_: true, type: FAMamba, preset: small}
datasets:
  train: {gt_size: 80, batch_size_per_gpu: 4}
train:
  total_iter: 4000
  warmup_iter: 50
  ema_decay: 0.998
val: {mode: patches}
logger: {save_checkpoint_freq: 2000}
