datasets:
  train: {name: lolv2-syn-train, benchmark: lolv2-syn, dataroot: datasets/lolv2-syn/train.lmdb}
  val: {name: lolv2-syn-val, benchmark: lolv2-syn, dataroot: datasets/lolv2-syn/val.lmdb}
  test: {name: lolv2-syn-test, benchmark: lolv2-syn, dataroot: datasets/lolv2-syn/test.lmdb, mode: whole}
val: {protocol: lol}
