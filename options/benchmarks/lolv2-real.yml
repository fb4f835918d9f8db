datasets:
  train: {name: lolv2-real-train, benchmark: lolv2-real, dataroot: datasets/lolv2-real/train.lmdb}
  val: {name: lolv2-real-val, benchmark: lolv2-real, dataroot: datasets/lolv2-real/val.lmdb}
  test: {name: lolv2-real-test, benchmark: lolv2-real, dataroot: datasets/lolv2-real/test.lmdb, mode: whole}
val: {protocol: lol}
