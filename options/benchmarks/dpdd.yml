datasets:
  train: {name: dpdd-train, benchmark: dpdd, dataroot: datasets/dpdd/train.lmdb}
  val: {name: dpdd-val, benchmark: dpdd, dataroot: datasets/dpdd/val.lmdb}
  test: {name: dpdd-test, benchmark: dpdd, dataroot: datasets/dpdd/test.lmdb, mode: whole}
val: {protocol: dpdd}
