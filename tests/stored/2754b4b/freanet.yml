datasets: {train: {dataroot: pairs.lmdb, gt_size: 16, batch_size_per_gpu: 2, num_worker_per_gpu: 0}}
network_g: {type: FreANet, preset: lowlight, width: 4, depths: [1], units: 2, illumination: false}
train: {total_iter: 4, optim_g: {type: Adam, lr: 1e-2, eps: 1e-4}, losses: {pixel: {type: MSELoss}}}
logger: {save_checkpoint_freq: 2, use_tb_logger: false}
