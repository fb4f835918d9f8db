datasets:
  train: {name: lfdof-train, benchmark: lfdof, dataroot: datasets/lfdof/train.lmdb}
  val: {name: lfdof-val, benchmark: lfdof, dataroot: datasets/lfdof/val.lmdb}
  test: {name: lfdof-test, benchmark: lfdof, dataroot: datasets/lfdof/test.lmdb, mode: whole}
val: {protocol: dpdd}
