# The Snow100K model on real snow, which has no clean side (the paper's Table III). Needs the extra `iqa`.
_base_: ../desnow_famamba.yml
datasets:
  _delete_: true
  test: {name: snow100k-real, benchmark: snow100k, dataroot: datasets/snow100k/real.lmdb, mode: whole}
val:
  metrics: {ilniqe: {type: ILNIQE}, brisque: {type: BRISQUE}}
path: {pretrain_network_g: experiments/desnow_famamba/models/net_g_best.safetensors}
