"""A prediction, and one number for how far to trust it."""

from typing import Literal

from torch import Tensor

from .dirichlet import at_least_fp32, uncertainty

Measure = Literal['probability', 'evidence']


def predict_with_doubt(
    output: Tensor, evidential: bool, measure: Measure = 'probability'
) -> tuple[Tensor, Tensor]:
    """Evidence or logits ``(..., K, H, W)`` to each pixel's class and doubt, ``(..., H, W)``.

    Args:
        measure: ``'probability'`` is the chance of any other class, which rises with too little
            evidence and with conflicting evidence alike. ``'evidence'`` is ``u = K / S``.
    """
    output = at_least_fp32(output)
    best, predicted = output.max(-3, keepdim=True)
    if measure == 'evidence':
        if not evidential:
            raise ValueError("A softmax model has no evidence: use the measure 'probability'.")
        return predicted[..., 0, :, :], uncertainty(output)
    # One less the best probability would round the smallest doubts to zero.
    odds = (output + 1) / (best + 1) if evidential else (output - best).exp()
    others = odds.scatter_(-3, predicted, 0).sum(-3)
    return predicted[..., 0, :, :], others / (1 + others)
