from .hooks import FiniteLossHook, MeanTeacherHook
from .loop import RecipeTrainLoop
from .optim import CPUAmpOptimWrapper, GroupedOptimWrapperConstructor
from .runner import HessRunner

__all__ = [
    'CPUAmpOptimWrapper',
    'FiniteLossHook',
    'GroupedOptimWrapperConstructor',
    'HessRunner',
    'MeanTeacherHook',
    'RecipeTrainLoop',
]
