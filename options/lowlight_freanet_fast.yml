# FreANet on LOLv1 in about half an hour on two CPU cores. lowlight_freanet.yml is the paper's recipe.
_base_: [lowlight_freanet.yml, base/fast.yml]
datasets:
  train: {gt_size: 64, shrink: [1, 5], batch_size_per_gpu: 6, num_worker_per_gpu: 0}
train: {total_iter: 4000, precision: bf16}
val: {mode: toned}  # the exposure comes from a small copy, which looks like the shrunk crops
logger: {save_checkpoint_freq: 1000}
