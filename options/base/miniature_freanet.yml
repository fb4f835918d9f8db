# FreANet-S at half its width, on synthetic haze.
_base_: [../dehaze_freanet_s.yml, miniature.yml]
network_g: {width: 16}
datasets:
  train: {degradations: [haze], gt_size: 32, shrink: [8, 13]}
  test: {degradations: [haze], copies: 2}
val: {mode: reduced, window: 40}  # shows the net a photo at the scale that it learnt
