"""From scores to evidence, and from hyper-evidence to the evidence of each class."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# Far above what training reaches, and low enough that sums stay finite in fp32.
MAX_LOG_EVIDENCE = 40.0


def relu_evidence(scores: Tensor) -> Tensor:
    """ReLU's value with softplus's gradient, so that a negative score can still recover."""
    smooth = F.softplus(scores)
    return scores.detach().relu() + (smooth - smooth.detach())


def exp_evidence(scores: Tensor, revival: float = 1.0) -> Tensor:
    """``exp(scores)``, with ``revival`` added to its slope wherever the loss asks for more.

    Beside the prior of 1, the true gradient vanishes with the evidence, and a rare class that
    was pushed down early would never come back.
    """
    return _RevivingExp.apply(scores, revival)


class _RevivingExp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, revival: float) -> Tensor:
        evidence = scores.clamp(max=MAX_LOG_EVIDENCE).exp_()
        ctx.save_for_backward(evidence)
        ctx.revival = revival
        return evidence

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (evidence,) = ctx.saved_tensors
        return gradient.clamp(max=0).mul_(ctx.revival).addcmul_(gradient, evidence), None


def subset_shares(weight: Tensor) -> Tensor:
    """``M / |R|``: each hyper-evidence's share for each class, ``(D, K)`` like ``weight``.

    A subset holds the classes of positive weight. The step passes gradients straight through.
    """
    members = (weight > 0).to(weight.dtype) + (weight - weight.detach())
    size = members.sum(1, keepdim=True)
    return members / (size + (size.clamp(min=1) - size).detach())


def project(hyper_evidence: Tensor, shares: Tensor, max_pull: float | None = None) -> Tensor:
    """Spreads ``(B, D, h, w)`` over the classes by ``(D, K)`` shares, to ``(B, K, h, w)``.

    Args:
        max_pull: Bounds the gradient of ``shares``, and leaves that of ``hyper_evidence`` exact.
            At one pixel, a class may pull evidence at most this many times as hard as any
            class pushes it away. Unbounded, one confident mistake pulls ``S`` times as hard,
            and outvotes every correct pixel.
    """
    return _Projection.apply(hyper_evidence, shares, max_pull)


class _Projection(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, hyper: Tensor, shares: Tensor, max_pull: float | None) -> Tensor:
        ctx.save_for_backward(hyper, shares)
        ctx.max_pull = max_pull
        return F.conv2d(hyper, shares.T[:, :, None, None])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        hyper, shares = ctx.saved_tensors
        hyper_gradient = F.conv2d(gradient, shares[:, :, None, None])
        if not ctx.needs_input_grad[1]:
            return hyper_gradient, None, None
        if ctx.max_pull is not None:
            push = gradient.amax(1, keepdim=True).clamp(min=0)
            gradient = gradient.maximum(-ctx.max_pull * push)
        return hyper_gradient, (hyper.flatten(2) @ gradient.flatten(2).mT).sum(0), None
