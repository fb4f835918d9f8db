#!/usr/bin/env bash
# Writes one small file of each stored format into a new folder. Run it with the release that the folder stands for.
set -eu
mkdir "$1" && cd "$1"
python - <<'PYTHON'
from pathlib import Path

from skimage import data

from unmurk.images import write_image

for number in range(2):
    clean = data.astronaut()[100 * number :: 8, ::8][:21, :26]  # NASA's, in the public domain
    write_image(Path(f"gt/{number}.png"), clean)
    write_image(Path(f"lq/{number}.png"), clean // 2 + 90)
PYTHON
unmurk prepare --lq lq --gt gt pairs.lmdb
declare -A nets=(
  [freanet]="{type: FreANet, preset: lowlight, width: 4, depths: [1], units: 2, illumination: false}"
  [famamba]="{type: FA-Mamba, width: 3, depths: [1], hfem_width: 1}"
)
for net in "${!nets[@]}"; do
  cat > $net.yml <<YAML
datasets: {train: {dataroot: pairs.lmdb, gt_size: 16, batch_size_per_gpu: 2, num_worker_per_gpu: 0}}
network_g: ${nets[$net]}
train: {total_iter: 4, optim_g: {type: Adam, lr: 1e-2, eps: 1e-4}, losses: {pixel: {type: MSELoss}}}
logger: {save_checkpoint_freq: 2, use_tb_logger: false}
YAML
  unmurk train -opt $net.yml
  mv experiments/$net/training_states/2.state $net.state
  mv experiments/$net/models/net_g_latest.safetensors $net.safetensors
  unmurk restore lq -o $net --model $net.safetensors
done
unmurk evaluate freanet gt --json scores.json
rm -r experiments pairs.contact-sheet.png
