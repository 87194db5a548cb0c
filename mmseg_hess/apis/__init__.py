"""What the commands do, as Python functions."""

from .config import load_config
from .demo import demo
from .prepare import PREPARED, prepare
from .run import evaluate, train

__all__ = ['PREPARED', 'demo', 'evaluate', 'load_config', 'prepare', 'train']
