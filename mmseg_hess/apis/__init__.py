"""What the commands do, as Python functions."""

from .check import DataReport, check
from .config import load_config
from .demo import demo
from .export import export
from .init import init
from .predict import Predictions, predict
from .prepare import prepare
from .report import report
from .run import evaluate, train
from .trained import TrainedModel

__all__ = [
    'DataReport',
    'Predictions',
    'TrainedModel',
    'check',
    'demo',
    'evaluate',
    'export',
    'init',
    'load_config',
    'predict',
    'prepare',
    'report',
    'train',
]
