"""HESS for MMSegmentation. Importing the package registers its components."""

from importlib.util import find_spec

if not all(find_spec(name) for name in ('mmengine', 'mmcv', 'mmseg')):
    raise ImportError(
        'mmseg_hess needs MMSegmentation: run `pip install ".[stack]"` in its checkout.'
    )

from . import datasets, engine, evaluation, functional, models

__all__ = ['datasets', 'engine', 'evaluation', 'functional', 'models']
