#!/usr/bin/env bash
# Starts PROCESSES copies of a command under torchrun: launch.sh PROCESSES train|test ARGUMENT...
set -euo pipefail
source "$(dirname "$0")/python.sh"
exec "$PYTHON" -m torch.distributed.run \
    --nnodes="${NNODES:-1}" --node_rank="${NODE_RANK:-0}" \
    --master_addr="${MASTER_ADDR:-127.0.0.1}" --master_port="${PORT:-29500}" \
    --nproc_per_node="$1" "$root/tools/$2.py" "${@:3}" --launcher pytorch
