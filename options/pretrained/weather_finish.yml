# The second stage of `weather`. More clean photos, turned every way, teach it that fur and grass are no rain.
_base_: weather.yml
path: {pretrain_network_g: experiments/weather/models/net_g_latest.safetensors}
datasets:
  train:
    sets:
      dry: {before: [], shrink: [1, 1.3], use_rot: true, weight: 0.5}
train:
  total_iter: 1300
  warmup_iter: 20
  optim_g: {lr: 6e-4}
  ema_decay: 0.99
  losses: {restraint: {loss_weight: 0.006}}
