datasets:
  train: {name: gopro-train, benchmark: gopro, dataroot: datasets/gopro/train.lmdb}
  val: {name: gopro-val, benchmark: gopro, dataroot: datasets/gopro/val.lmdb}
  test: {name: gopro-test, benchmark: gopro, dataroot: datasets/gopro/test.lmdb, mode: whole}
val: {protocol: gopro}
