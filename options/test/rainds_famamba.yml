# The RainDrop model on the real raindrops of RainDS (the paper's Table III). Needs the extra `iqa`.
_base_: ../raindrop_famamba.yml
datasets:
  _delete_: true
  test: {name: rainds-real-test, benchmark: rainds-real, dataroot: datasets/rainds-real/test.lmdb, subset: raindrop, mode: whole}
val:
  protocol: "y"
  metrics: {ilniqe: {type: ILNIQE}, brisque: {type: BRISQUE}}
path: {pretrain_network_g: experiments/raindrop_famamba/models/net_g_best.safetensors}
