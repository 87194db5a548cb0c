#!/usr/bin/env bash
# The paper's first-epoch study, for softmax and then for the published HESS.
set -euo pipefail
processes=${1:?usage: correlation_study.sh PROCESSES [--cfg-options KEY=VALUE...]}
for folder in baselines paper; do
    "$(dirname "$0")/dist_train.sh" "$folder/correlation_r101_pascal_1-16" "$processes" "${@:2}"
done
