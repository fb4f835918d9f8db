#!/usr/bin/env bash
# Trains the paper's LOL recipe for nine minutes, or SLICE seconds, and saves. Run it again to go on.
# It reads datasets/lolv1 in the working directory. Further arguments go to the trainer.
checkout=$(dirname "$0")/..
timeout --foreground "${SLICE:-540}" python "$checkout/basicsr/train.py" -opt "$checkout/options/lowlight_freanet.yml" \
  --auto_resume "$@"
status=$?
[ $status = 124 ] || exit $status  # 124 is the end of the slice
