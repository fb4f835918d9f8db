# FreANet-S at half its width, on synthetic haze.
_base_: [../dehaze_freanet_s.yml, miniature.yml]
network_g: {width: 16}
datasets:
  train: {degradations: [haze], shrink: [6, 9]}
  test: {degradations: [haze]}
val: {mode: reduced}  # shows the net a photo at the scale that it learnt
