# The shipped model `dehaze`: UnmurkNet on synthetic haze, with a little of Dense-Haze. docs/models.md has the data.
network_g: {type: UnmurkNet, preset: dehaze}
datasets:
  train:
    type: MixedDataset
    gt_size: 32
    shrink: [3, 4.5]
    frame_share: [0.55, 1]
    use_rot: false  # haze thickens toward the top
    batch_size_per_gpu: 16
    num_worker_per_gpu: 0
    sets:
      photos: &hazy
        type: SyntheticDataset
        dataroot: datasets/photos/train.lmdb
        before: [graded: {weight: 7, black: 0.008, least_mean: [0.1, 0.45]}, untouched, overcast: {weight: 3}]
        degradations:
          - varied_haze: {outdoors: 1, density: [0.2, 1.2]}
          - varied_haze: {outdoors: 0.7, density: [0.4, 2.3]}
        weight: 0.42
      bright:
        <<: *hazy
        before: [graded: {black: 0.001, least_mean: [0.3, 0.7]}]
        degradations: &indoors [varied_haze: {outdoors: 0, density: [0.3, 2.2]}]
        use_rot: true
        weight: 0.15
      rooms: {<<: *hazy, dataroot: datasets/lolv1/train.lmdb, before: [], degradations: *indoors, use_rot: true, untouched: 0.1, weight: 0.22}
      clear: {<<: *hazy, before: [untouched: {weight: 6}, overcast], degradations: [untouched], weight: 0.15}
      real: {dataroot: datasets/dense-haze/train.lmdb, benchmark: dense-haze, blend: [0.1, 0.8], weight: 0.02}
      blank: {<<: *hazy, before: [blank], degradations: [untouched], weight: 0.02}
  val: {name: haze-ihaze, dataroot_lq: datasets/real/haze-ihaze/input, dataroot_gt: datasets/real/haze-ihaze/gt}
  val_revide: {name: haze-revide, dataroot_lq: datasets/real/haze-revide/input, dataroot_gt: datasets/real/haze-revide/gt}
  val_hsts: {name: haze-hsts, dataroot_lq: datasets/real/haze-hsts/input, dataroot_gt: datasets/real/haze-hsts/gt}
  val_hazerd: {name: haze-hazerd, dataroot_lq: datasets/real/haze-hazerd/input, dataroot_gt: datasets/real/haze-hazerd/gt}
train:
  total_iter: 16000
  warmup_iter: 200
  optim_g: {type: Muon, lr: 3e-3, weight_decay: 0.02}
  scheduler: {type: CosineAnnealingLR, eta_min: 1e-5}
  grad_clip: 1
  ema_decay: 0.999
  losses:
    pixel: {type: PSNRLoss, loss_weight: 0.01, ceiling: 30}
    structure: {type: SSIMLoss, loss_weight: 0.1}
  frame_losses:
    pixel: {type: PSNRLoss, loss_weight: 0.01, ceiling: 30}
logger: {print_freq: 1000, save_checkpoint_freq: 4000}
