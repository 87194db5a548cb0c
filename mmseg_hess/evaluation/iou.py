"""MMSeg's IoU, counted in integers."""

import torch
from mmseg.evaluation import IoUMetric
from mmseg.registry import METRICS
from torch import Tensor


@METRICS.register_module()
class ExactIoUMetric(IoUMetric):
    """``IoUMetric`` drops unknown labels silently, and its counts stop at 2²⁴ pixels."""

    @staticmethod
    def intersect_and_union(
        pred_label: Tensor, label: Tensor, num_classes: int, ignore_index: int
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Two ``(H, W)`` maps to intersection, union, predicted and true area, each ``(K,)``."""
        counted = label != ignore_index
        truth, predicted = label[counted].long(), pred_label[counted].long()
        unknown = truth[(truth < 0) | (truth >= num_classes)]
        if len(unknown):
            raise ValueError(f'No class has the label {unknown[0]}: there are {num_classes}.')
        pairs = torch.bincount(truth * num_classes + predicted, minlength=num_classes**2)
        confusion = pairs.view(num_classes, num_classes).cpu()
        both, predicted, truth = confusion.diag(), confusion.sum(0), confusion.sum(1)
        return both, predicted + truth - both, predicted, truth
