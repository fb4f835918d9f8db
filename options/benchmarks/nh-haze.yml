datasets:
  train: {name: nh-haze-train, benchmark: nh-haze, dataroot: datasets/nh-haze/train.lmdb}
  val: {name: nh-haze-val, benchmark: nh-haze, dataroot: datasets/nh-haze/val.lmdb}
  test: {name: nh-haze-test, benchmark: nh-haze, dataroot: datasets/nh-haze/test.lmdb, mode: whole}
val: {protocol: oknet}
