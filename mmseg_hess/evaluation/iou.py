"""MMSeg's IoU, counted in integers."""

from collections.abc import Sequence
from itertools import compress

import torch
from mmseg.evaluation import IoUMetric
from mmseg.registry import METRICS
from torch import Tensor


@METRICS.register_module()
class ExactIoUMetric(IoUMetric):
    """``IoUMetric`` drops unknown labels silently, and its counts stop at 2²⁴ pixels."""

    missed: Sequence[str] = ()  # after an evaluation, the classes that occur but were never found

    def compute_metrics(self, results: list) -> dict[str, float]:
        if results:
            found, _, _, present = (
                torch.stack(areas).sum(0) for areas in zip(*results, strict=True)
            )
            self.missed = list(compress(self.dataset_meta['classes'], (present > 0) & (found == 0)))
        return super().compute_metrics(results)

    @staticmethod
    def intersect_and_union(
        pred_label: Tensor, label: Tensor, num_classes: int, ignore_index: int
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Two ``(H, W)`` maps to intersection, union, predicted and true area, each ``(K,)``."""
        confusion = confusion_matrix(pred_label, label, num_classes, ignore_index)
        both, predicted, truth = confusion.diag(), confusion.sum(0), confusion.sum(1)
        return both, predicted + truth - both, predicted, truth


def confusion_matrix(
    predicted: Tensor, label: Tensor, num_classes: int, ignore_index: int
) -> Tensor:
    """Two ``(H, W)`` maps to ``(K, K)`` counts on the CPU, with the true class as the row."""
    ignored = label == ignore_index
    unknown = ~ignored & ((label < 0) | (label >= num_classes))
    if unknown.any():
        raise ValueError(f'No class has the label {label[unknown][0]}: there are {num_classes}.')
    pairs = (label.long() * num_classes + predicted).masked_fill_(ignored, num_classes**2)
    counts = torch.bincount(pairs.flatten(), minlength=num_classes**2 + 1)
    return counts[:-1].view(num_classes, num_classes).cpu()
