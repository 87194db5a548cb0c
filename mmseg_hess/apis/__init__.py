"""What the commands do, as Python functions."""

from .config import load_config
from .demo import demo
from .run import evaluate, train

__all__ = ['demo', 'evaluate', 'load_config', 'train']
