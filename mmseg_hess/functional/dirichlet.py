"""What evidence says about a pixel, and its loss.

Classes lie on dimension -3, so a batch ``(B, K, H, W)`` and one prediction's
``seg_logits`` ``(K, H, W)`` both work.
"""

import torch
from torch import Tensor

from .resample import resize, resize_at_label


def at_least_fp32(tensor: Tensor) -> Tensor:
    """Sums of evidence overflow half precision."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def strength(evidence: Tensor) -> Tensor:
    """``S = Σ (1 + e)``: ``(..., K, H, W)`` to ``(..., H, W)``."""
    return at_least_fp32(evidence).sum(-3) + evidence.shape[-3]


def uncertainty(evidence: Tensor) -> Tensor:
    """``u = K / S``, in (0, 1]: ``(..., K, H, W)`` to ``(..., H, W)``."""
    return evidence.shape[-3] / strength(evidence)


def probabilities(evidence: Tensor) -> Tensor:
    """The Dirichlet's mean ``α / S``, with the shape of ``evidence``."""
    return (at_least_fp32(evidence) + 1) / strength(evidence).unsqueeze(-3)


def confidence(evidence: Tensor) -> Tensor:
    """The largest ``α / S``: ``(..., K, H, W)`` to ``(..., H, W)``."""
    return (at_least_fp32(evidence.amax(-3)) + 1) / strength(evidence)


def dirichlet_cross_entropy(
    evidence: Tensor, target: Tensor, ignore_index: int = 255, align_corners: bool = False
) -> Tensor:
    """The expected cross-entropy ``ψ(S) − ψ(α_y)`` of bilinearly resized evidence.

    ``S`` and ``α_y`` are linear in the evidence, so only those two maps are resized.

    Args:
        evidence: ``(B, K, h, w)``.
        target: ``(B, H, W)`` class indices.

    Returns:
        ``(B, H, W)``, zero at ignored pixels.
    """
    counted = target != ignore_index
    with torch.autocast(evidence.device.type, enabled=False):
        evidence = at_least_fp32(evidence)
        total = resize(strength(evidence)[:, None], target.shape[-2:], align_corners)[:, 0]
        alpha = 1 + resize_at_label(evidence, target.long() * counted, align_corners)
        return (torch.digamma(total) - torch.digamma(alpha)) * counted
