# The shipped model `weather`. After its first stage, the net takes a bright, out-of-focus background for near flakes.
# This stage adds such scenes. docs/models.md has the data.
_base_: weather_stage1.yml
path: {pretrain_network_g: experiments/weather_stage1/models/net_g_11000.safetensors}
datasets:
  train:
    sets:
      blurred:
        type: SyntheticDataset
        dataroot: datasets/photos/blurred
        degradations: [snow, raindrops]
        untouched: 0.5
        shrink: [1, 1.5]
        weight: 0.8
train:
  total_iter: 1200
  warmup_iter: 20
  optim_g: {lr: 3e-4}
  ema_decay: 0.99
logger: {save_checkpoint_freq: 1200}
