# What makes a short run count, for any net. List it after a recipe. It is no paper's method.
train:
  warmup_iter: 50
  optim_g: {_delete_: true, type: Muon, lr: 3e-3, weight_decay: 0.02}
  scheduler: {_delete_: true, type: CosineAnnealingLR, eta_min: 1e-5}
  grad_clip: 1
  ema_decay: 0.995
  activation_checkpointing: false
  losses: {contrast: null, perceptual: null}  # VGG's passes would take longer than a small net's
