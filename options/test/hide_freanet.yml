# The GoPro model on HIDE (the paper's Table 3).
_base_: ../deblur_freanet.yml
datasets:
  test: {name: hide-test, benchmark: hide, dataroot: datasets/hide/test.lmdb, mode: whole}
path: {pretrain_network_g: experiments/deblur_freanet/models/net_g_best.safetensors}
