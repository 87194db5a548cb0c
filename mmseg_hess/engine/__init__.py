from .health import FiniteLossHook, StallWarningHook
from .hooks import MeanTeacherHook
from .loop import RecipeTrainLoop
from .optim import CPUAmpOptimWrapper, GroupedOptimWrapperConstructor
from .runner import HessRunner
from .saving import SafeCheckpointHook
from .visualizer import MaskWriterHook, UncertaintyVisualizationHook

__all__ = [
    'CPUAmpOptimWrapper',
    'FiniteLossHook',
    'GroupedOptimWrapperConstructor',
    'HessRunner',
    'MaskWriterHook',
    'MeanTeacherHook',
    'RecipeTrainLoop',
    'SafeCheckpointHook',
    'StallWarningHook',
    'UncertaintyVisualizationHook',
]
