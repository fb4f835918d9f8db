# The shipped model `deblur`: the net and schedule of weather.yml, on synthetic shake and missed focus.
_base_: weather.yml
datasets:
  _delete_: true
  train:
    type: MixedDataset
    gt_size: 128
    shrink: [1, 2]
    use_rot: true
    after: [untouched, noise: {levels: [0.3, 2]}, jpeg: {quality: [75, 98]}]
    batch_size_per_gpu: 24
    num_worker_per_gpu: 4
    sets:
      shaken: &soft
        type: SyntheticDataset
        dataroot: datasets/photos/train.lmdb
        before: [untouched: {weight: 5}, monochrome: {weight: 2}, missed_focus: {radius: [0.6, 1.2], weight: 2}, nightfall]
        degradations:
          - motion_blur: {length: [3, 18], shake: [0.3, 4], halting: [0, 1], in_light: 0.6}
          - motion_blur: {length: [12, 34], shake: [0.5, 4], halting: [0, 1.2], in_light: 0.6}
        weight: 0.75
      unfocused: {<<: *soft, degradations: [missed_focus: {radius: [1.5, 4.5]}], weight: 0.12}
      sharp: {<<: *soft, before: [untouched: {weight: 6}, patterned: {weight: 3}, blank], degradations: [untouched], after: [], weight: 0.1}
      # A guess at blur this strong would only ring.
      beyond_help: {<<: *soft, before: [motion_blur: {length: [55, 120]}, missed_focus: {radius: [9, 20]}], degradations: [untouched], weight: 0.03}
  val: {name: blur-levin, dataroot_lq: datasets/real/blur-levin/input, dataroot_gt: datasets/real/blur-levin/gt}
train:
  losses:
    pixel: {ceiling: 25}
    restraint: {loss_weight: 0.001}
    frequency: {type: FFTL1Loss, loss_weight: 0.05}
