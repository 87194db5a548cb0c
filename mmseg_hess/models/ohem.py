"""Losses that average over the hard pixels alone, for softmax and for evidence."""

from typing import Any

from mmseg.models import CrossEntropyLoss
from mmseg.registry import MODELS
from torch import Tensor

from ..functional import hard_pixels
from .losses import DirichletCELoss


def _checked(threshold: float, min_kept: int) -> tuple[float, int]:
    if not 0 <= threshold <= 1 or min_kept < 1:
        raise ValueError(
            f'OHEM needs a threshold in [0, 1] and a positive min_kept, got {threshold}, {min_kept}'
        )
    return threshold, min_kept


@MODELS.register_module()
class OHEMCELoss(CrossEntropyLoss):
    """Cross-entropy over the pixels whose true class has a probability of at most ``threshold``.

    Args:
        min_kept: At least this many of the hardest are kept, in each process's batch.
    """

    def __init__(self, threshold: float = 0.7, min_kept: int = 200_000, **kwargs: Any) -> None:
        super().__init__(avg_non_ignore=kwargs.get('class_weight') is None, **kwargs)
        self.mining = _checked(threshold, min_kept)

    def forward(
        self, logits: Tensor, target: Tensor, weight: Tensor | None = None, ignore_index: int = 255
    ) -> Tensor:
        """``(B, K, H, W)`` and ``(B, H, W)`` to a scalar."""
        counted = target != ignore_index
        probability = logits.detach().float().softmax(1).gather(1, (target * counted)[:, None])
        kept = hard_pixels(probability[:, 0], counted, *self.mining)
        target = target.masked_fill(~kept, ignore_index)
        return super().forward(logits, target, weight, ignore_index=ignore_index)


@MODELS.register_module()
class OHEMDirichletLoss(DirichletCELoss):
    """``DirichletCELoss`` over the pixels that ``OHEMCELoss`` would keep, judged by ``α_y / S``."""

    def __init__(self, threshold: float = 0.7, min_kept: int = 200_000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mining = _checked(threshold, min_kept)

    def _averaged(self, alpha: Tensor, total: Tensor, counted: Tensor) -> Tensor:
        return hard_pixels((alpha / total).detach(), counted, *self.mining)
