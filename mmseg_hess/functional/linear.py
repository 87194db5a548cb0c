"""A linear layer that takes oneDNN's products where those are faster."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from .onednn import prefers_onednn, product
from .precision import is_cpu_autocast

_MIN_PRODUCTS = 2**22  # below this, preparing the weights costs more than it saves


class FastLinear(nn.Linear):
    """Has the weights of ``nn.Linear``, and its values and gradients to rounding."""

    def forward(self, rows: Tensor) -> Tensor:
        if not suits_onednn(rows, self.weight):
            return super().forward(rows)
        output = _Linear.apply(rows.flatten(0, -2), self.weight, self.bias)
        return output.unflatten(0, rows.shape[:-1])

    @classmethod
    def replace_in(cls, network: nn.Module) -> None:
        for module in network.modules():
            if isinstance(module, nn.Linear):
                module.__class__ = cls


def suits_onednn(rows: Tensor, weight: Tensor) -> bool:
    """In bfloat16, torch uses oneDNN by itself."""
    return (
        prefers_onednn(rows.device)
        and rows.numel() * len(weight) >= _MIN_PRODUCTS
        and min(rows.dim(), weight.dim()) >= 2
        and rows.dtype == weight.dtype == torch.float32
        and not is_cpu_autocast()
    )


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return product(rows, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        inputs, outputs, of_weight = rows.T, gradient.T, None
        if wanted[1]:  # the first factor is copied, so it is the narrower one
            is_wider = len(outputs) > len(inputs)
            of_weight = product(inputs, outputs).T if is_wider else product(outputs, inputs)
        of_rows = product(gradient, weight.T) if wanted[0] else None
        return of_rows, of_weight, gradient.sum(0) if wanted[2] else None
