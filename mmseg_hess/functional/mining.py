"""Online hard example mining, in UniMatch's form."""

from torch import Tensor


def hard_pixels(probability: Tensor, counted: Tensor, threshold: float, min_kept: int) -> Tensor:
    """The counted pixels at or below ``threshold``, and at least the ``min_kept`` hardest.

    Args:
        probability: ``(B, H, W)``, of each pixel's true class.
        counted: ``(B, H, W)`` booleans, false where a pixel is ignored.
    """
    ranked = probability.masked_fill(~counted, 1).flatten()
    hardest = ranked.topk(min(min_kept, len(ranked)), largest=False, sorted=False).values
    return counted & (probability <= hardest.max().clamp(min=threshold))
