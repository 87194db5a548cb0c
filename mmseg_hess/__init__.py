"""HESS for MMSegmentation. Importing the package registers its components."""

import os
import sys
from importlib.util import find_spec

if not all(find_spec(name) for name in ('mmengine', 'mmcv', 'mmseg')):
    raise ImportError(
        'mmseg_hess needs MMSegmentation: run `pip install ".[stack]"` in its checkout.'
    )


def _is_command_line() -> bool:
    program = os.path.splitext(os.path.basename(sys.argv[0]))[0] if sys.argv else ''
    typed = ' '.join([*sys.orig_argv, ''])
    return program == 'mmseg-hess' or (program == '-m' and f'-m {__name__} ' in typed)


# The stack takes seconds to import, so a command does that only after reading its arguments.
if not _is_command_line():
    from . import datasets, engine, evaluation, functional, models

__all__ = ['datasets', 'engine', 'evaluation', 'functional', 'models']
