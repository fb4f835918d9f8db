datasets:
  train: {name: lolv1-train, benchmark: lolv1, dataroot: datasets/lolv1/train.lmdb}
  val: {name: lolv1-val, benchmark: lolv1, dataroot: datasets/lolv1/val.lmdb}
  test: {name: lolv1-test, benchmark: lolv1, dataroot: datasets/lolv1/test.lmdb, mode: whole}
val: {protocol: lol}
