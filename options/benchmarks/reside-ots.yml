datasets:
  train: {name: reside-ots-train, benchmark: reside-ots, dataroot: datasets/reside-ots/train.lmdb}
  val: {name: reside-ots-val, benchmark: reside-ots, dataroot: datasets/reside-ots/val.lmdb}
  test: {name: sots-outdoor-test, benchmark: sots-outdoor, dataroot: datasets/sots-outdoor/test.lmdb, mode: whole}
val: {protocol: oknet}
