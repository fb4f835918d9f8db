# A narrow FA-Mamba of two blocks, on synthetic raindrops.
_base_: [../raindrop_famamba.yml, miniature.yml]
network_g: {width: 24, depths: [1, 1], hfem_width: 8}
datasets:
  train: {gt_size: 48, degradations: &drops [raindrops: {size: [3, 10], coverage: [0.1, 0.3]}]}
  test: {degradations: *drops}
