datasets:
  train: {name: nhr-train, benchmark: nhr, dataroot: datasets/nhr/train.lmdb}
  val: {name: nhr-val, benchmark: nhr, dataroot: datasets/nhr/val.lmdb}
  test: {name: nhr-test, benchmark: nhr, dataroot: datasets/nhr/test.lmdb, mode: whole}
val: {protocol: oknet}
