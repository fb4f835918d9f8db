# What the miniature studies share. They train on clean photos of your own, as docs/studies.md describes.
_base_: fast.yml
datasets:
  _delete_: true
  train:
    type: SyntheticDataset
    dataroot: datasets/photos/train.lmdb
    batch_size_per_gpu: 8
    num_worker_per_gpu: 0
  test: {name: held-out, type: SyntheticDataset, dataroot: datasets/photos/val}
train: {total_iter: 500, ema_decay: 0.98, optim_g: {lr: 5e-3}}
val: {_delete_: true, save_img: false}
logger: {save_checkpoint_freq: 250, keep_checkpoints: 2, use_tb_logger: false}
