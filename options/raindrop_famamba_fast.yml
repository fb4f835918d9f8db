# The small FA-Mamba on RainDrop in about half an hour on two CPU cores. raindrop_famamba.yml is the paper's recipe.
_base_: [raindrop_famamba.yml, base/fast.yml]
network_g: {preset: small}
datasets:
  train: {gt_size: 80, use_hflip: true, batch_size_per_gpu: 4, num_worker_per_gpu: 0}
train: {total_iter: 6000}
val: {mode: patches}
logger: {save_checkpoint_freq: 1000}
