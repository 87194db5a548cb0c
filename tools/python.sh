# Sourced by the launchers: sets `root`, PYTHON and PYTHONPATH.
root=$(dirname "$0")/..
# After `make`, the checkout's own environment serves unless another one is active.
if [[ -z ${PYTHON:-}${VIRTUAL_ENV:-}${CONDA_PREFIX:-} && -x $root/.venv/bin/python ]]; then
    PYTHON=$root/.venv/bin/python
fi
PYTHON=${PYTHON:-python}
export PYTHONPATH=$root${PYTHONPATH:+:$PYTHONPATH}
