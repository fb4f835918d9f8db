#!/usr/bin/env bash
# The whole proof that unmurk works on a GPU, in ten minutes and with no network. It needs pytest-xdist and hypothesis.
#   benchmarks/gpu.sh [tests] [recipe] [speed]     by default all three. Each runs even if the one before failed
#   REHEARSE=1 benchmarks/gpu.sh                   the same on a CPU, with small sizes and no time limits.
#                                                  Triton 3.6 interprets its kernels only with numpy before 2.4
cd "$(dirname "$0")/.."
checkout=$PWD
if [ -n "${REHEARSE:-}" ]; then
  limit=0 steps=4 workers=2 small=(datasets:train:gt_size=32 datasets:train:batch_size_per_gpu=2)
  topics=(operators)
else
  python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'There is no CUDA device')" || exit
  limit=1 steps=200 workers=8 small=()
  topics=(inference models operators scan metrics training)
fi

# The kernels against their equations, and each shipped model against its picture on the CPU.
tests() {
  OMP_NUM_THREADS=1 timeout $((120 * limit)) python -P -m pytest -q --tb=line --numprocesses $workers \
    -k "gpu or cuda or test_triton" --ignore tests/ops/test_triton_compiles.py \
    tests/ops tests/archs tests/metrics/test_ssim.py tests/training/test_guard.py tests/inference/test_restorer.py
}

# The paper's dehazing recipe in bf16, and its second half again from a saved state. VGG would need a download.
recipe() (
  set -e
  work=$(mktemp -d) && trap 'rm -r "$work"' EXIT && cd "$work" && mkdir clean
  photos=$(python -c "import skimage; print(skimage.data_dir)")
  cp "$photos"/{astronaut.png,chelsea.png,coffee.png,rocket.jpg} clean
  python -m unmurk synth clean -o hazy -d haze --copies 16
  python -m unmurk prepare --lq hazy --gt clean pairs.lmdb
  train=(timeout $((100 * limit)) python "$checkout/basicsr/train.py" -opt "$checkout/options/dehaze_freanet.yml" --force_yml
    datasets:{train:dataroot=pairs.lmdb,train:benchmark=null,val=null,test=null} "${small[@]}"
    train:{precision=bf16,total_epochs=null,total_iter=$steps,losses:contrast=null}
    logger:{print_freq=$((steps / 4)),save_checkpoint_freq=$((steps / 2))})
  set -o pipefail
  "${train[@]}" 2>&1 | grep -E "iter [0-9]|rror|WARN"
  "${train[@]}" name=resumed path:resume_state=experiments/dehaze_freanet/training_states/$((steps / 2)).state 2>&1 |
    grep -E "iter [0-9]|rror|WARN"
)

speed() { timeout $((300 * limit)) python -P -m unmurk bench "${topics[@]}"; }

status=0
for part in ${@:-tests recipe speed}; do
  $part
  [ $? = 0 ] || status=1
done
exit $status
