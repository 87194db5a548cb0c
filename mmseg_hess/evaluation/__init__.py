from .iou import ExactIoUMetric

__all__ = ['ExactIoUMetric']
