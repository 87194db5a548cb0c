from .iou import ExactIoUMetric
from .pseudo_labels import PseudoLabelMetric
from .streaming import StreamingMetric
from .uncertainty import UncertaintyMetric

__all__ = ['ExactIoUMetric', 'PseudoLabelMetric', 'StreamingMetric', 'UncertaintyMetric']
