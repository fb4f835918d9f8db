datasets:
  train: {name: dense-haze-train, benchmark: dense-haze, dataroot: datasets/dense-haze/train.lmdb}
  val: {name: dense-haze-val, benchmark: dense-haze, dataroot: datasets/dense-haze/val.lmdb}
  test: {name: dense-haze-test, benchmark: dense-haze, dataroot: datasets/dense-haze/test.lmdb, mode: whole}
val: {protocol: oknet}
