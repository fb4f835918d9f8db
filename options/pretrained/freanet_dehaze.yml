# The shipped model `freanet-dehaze`: FreANet-S on the data of dehaze.yml. docs/models.md says how to prepare it.
_base_: [dehaze.yml, ../base/fast.yml]
network_g: {_delete_: true, type: FreANet, preset: small}
datasets:
  train:
    gt_size: 64
    shrink: [4.5, 7.5]  # about what the mode `reduced` shows the net
    frame_share: null
    batch_size_per_gpu: 6
    sets:
      blank: {weight: 0.07}  # the net can tell where a pixel lies, and must learn not to paint that into a sky
train:
  total_iter: 3000
  precision: bf16
  ema_decay: 0.997
  losses: {pixel: {ceiling: 36}}
  frame_losses: null
val: {mode: reduced, window: 64}  # on a copy larger than its crops, the net draws bands in a sky
logger: {print_freq: 100, save_checkpoint_freq: 1000, half_weights: true}
