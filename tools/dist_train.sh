#!/usr/bin/env bash
usage='usage: dist_train.sh CONFIG PROCESSES [options of tools/train.py]'
exec "$(dirname "$0")/launch.sh" "${2:?$usage}" train "$1" "${@:3}"
