# The shipped model `dehaze`. After its first stage, the net darkens a foggy sky and overlooks dim haze. This stage adds
# skies, and haze that is dimmer and less even. docs/models.md has the data.
_base_: dehaze_stage1.yml
path: {pretrain_network_g: experiments/dehaze_stage1/models/net_g_4900.safetensors}
datasets:
  train:
    shrink: [3, 7]  # about what the mode `reduced` shows the net
    sets:
      photos: &hazy
        degradations: [haze: {density: [0.6, 3.5], airlight: [0.62, 1], tint: 0.06, glare: [0, 0.45]}]
        untouched: 0.3
        weight: 0.27
      indoor: {<<: *hazy, weight: 0.17}
      outdoor: {<<: *hazy, weight: 0.1}
      night: {weight: 0.02}
      skies: {<<: *hazy, type: SyntheticDataset, dataroot: datasets/photos/overcast, weight: 0.45}
train:
  total_iter: 2400
  warmup_iter: 50
  optim_g: {lr: 4e-4}
logger: {save_checkpoint_freq: 400}
