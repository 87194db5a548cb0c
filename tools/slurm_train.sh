#!/usr/bin/env bash
# Trains on a Slurm cluster. GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS size the job.
set -euo pipefail
usage='usage: slurm_train.sh PARTITION JOB_NAME CONFIG [options of tools/train.py]'
config=${3:?$usage}
gpus=${GPUS:-4}
per_node=${GPUS_PER_NODE:-$((gpus < 4 ? gpus : 4))}
source "$(dirname "$0")/python.sh"
# SRUN_ARGS holds several options, so it is split on purpose.
# shellcheck disable=SC2086
exec srun --partition="$1" --job-name="$2" --ntasks="$gpus" --ntasks-per-node="$per_node" \
    --gres="gpu:$per_node" --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 \
    ${SRUN_ARGS:-} "$PYTHON" -u "$root/tools/train.py" "$config" "${@:4}" --launcher slurm
