datasets:
  train: {name: snow100k-train, benchmark: snow100k, dataroot: datasets/snow100k/train.lmdb}
  val: {name: snow100k-val, benchmark: snow100k, dataroot: datasets/snow100k/val.lmdb}
  test_s: {name: snow100k-test-s, benchmark: snow100k, dataroot: datasets/snow100k/test-s.lmdb, mode: whole}
  test_m: {name: snow100k-test-m, benchmark: snow100k, dataroot: datasets/snow100k/test-m.lmdb, mode: whole}
  test_l: {name: snow100k-test-l, benchmark: snow100k, dataroot: datasets/snow100k/test-l.lmdb, mode: whole}
val: {protocol: weatherdiff}
