#!/usr/bin/env bash
# Starts PROCESSES copies of a command under torchrun: launch.sh PROCESSES train|test ARGUMENT...
set -euo pipefail
root=$(dirname "$0")/..
python=python
# After `make`, the checkout's own environment serves unless another one is active.
if [[ -z ${VIRTUAL_ENV:-}${CONDA_PREFIX:-} && -x $root/.venv/bin/python ]]; then
    python=$root/.venv/bin/python
fi
PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH} exec "${PYTHON:-$python}" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
    --nproc_per_node="$1" "$root/tools/$2.py" "${@:3}" --launcher pytorch
