datasets:
  train: {name: reside-its-train, benchmark: reside-its, dataroot: datasets/reside-its/train.lmdb}
  val: {name: reside-its-val, benchmark: reside-its, dataroot: datasets/reside-its/val.lmdb}
  test: {name: sots-indoor-test, benchmark: sots-indoor, dataroot: datasets/sots-indoor/test.lmdb, mode: whole}
val: {protocol: oknet}
