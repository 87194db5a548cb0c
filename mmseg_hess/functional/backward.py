"""Running a loss's backward pass early, to free its activations."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def settled(loss: Tensor, parameters: Sequence[Tensor]) -> Tensor:
    """A zero that has the gradient of ``loss`` in ``parameters``, and none of its graph.

    The gradients reach ``.grad`` only in the caller's backward pass, so distributed wrappers and
    accumulation see one pass, as they expect.
    """
    with torch.autocast(loss.device.type, enabled=False):
        gradients = torch.autograd.grad(loss, parameters, allow_unused=True)
    used = [pair for pair in zip(gradients, parameters, strict=True) if pair[0] is not None]
    return _Stored.apply([gradient for gradient, _ in used], *(tensor for _, tensor in used))


class _Stored(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, gradients: list[Tensor], *parameters: Tensor) -> Tensor:
        ctx.save_for_backward(*gradients)
        return parameters[0].new_zeros(())

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return None, *torch._foreach_mul(ctx.saved_tensors, factor)
