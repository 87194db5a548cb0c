#!/usr/bin/env bash
usage='usage: dist_test.sh CONFIG CHECKPOINT PROCESSES [options of tools/test.py]'
exec "$(dirname "$0")/launch.sh" "${3:?$usage}" test "$1" "$2" "${@:4}"
