datasets:
  train: {name: raindrop-train, benchmark: raindrop, dataroot: datasets/raindrop/train.lmdb}
  val: {name: raindrop-val, benchmark: raindrop, dataroot: datasets/raindrop/val.lmdb}
  test_a: {name: raindrop-test-a, benchmark: raindrop, dataroot: datasets/raindrop/test-a.lmdb, mode: whole}
  test_b: {name: raindrop-test-b, benchmark: raindrop, dataroot: datasets/raindrop/test-b.lmdb, mode: whole}
val: {protocol: weatherdiff}
