"""Linear layers through oneDNN, on the processors where torch's own are slow."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.overrides import TorchFunctionMode

from .precision import cpu_flags, is_cpu_autocast
from .strips import is_captured

_MIN_PRODUCTS = 2**22  # below this, preparing the weights costs more than it saves


def fast_linear_layers(device: torch.device) -> AbstractContextManager:
    """For predicting with any network.

    Training needs ``FastLinear``, because activation checkpointing recomputes outside this block.
    """
    return _Replacing() if _is_faster(device) and not torch.is_grad_enabled() else nullcontext()


class FastLinear(nn.Linear):
    """Has the weights of ``nn.Linear``, and its values and gradients to rounding."""

    def forward(self, rows: Tensor) -> Tensor:
        if not (_is_faster(rows.device) and _suits(rows, self.weight)):
            return super().forward(rows)
        product = _Product.apply(rows.flatten(0, -2), self.weight, self.bias)
        return product.unflatten(0, rows.shape[:-1])

    @classmethod
    def replace_in(cls, network: nn.Module) -> None:
        for module in network.modules():
            if isinstance(module, nn.Linear):
                module.__class__ = cls


class _Replacing(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if func is F.linear and len(args) == 3 and _suits(*args[:2]):
            return _onednn(*args)
        return func(*args, **(kwargs or {}))


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _onednn(rows, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        inputs, outputs, of_weight = rows.T, gradient.T, None
        if wanted[1]:  # the first factor is copied, so it is the narrower one
            is_wider = len(outputs) > len(inputs)
            of_weight = _onednn(inputs, outputs).T if is_wider else _onednn(outputs, inputs)
        of_rows = _onednn(gradient, weight.T) if wanted[0] else None
        return of_rows, of_weight, gradient.sum(0) if wanted[2] else None


def _onednn(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # It reads a transposed weight in place, and takes a slow path for any other strides.
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, 'none', [], '')  # as inductor


def _is_faster(device: torch.device) -> bool:
    """In float32 on AMD's processors, torch's MKL has half of oneDNN's speed."""
    if is_captured() or device.type != 'cpu' or 'AuthenticAMD' not in cpu_flags():
        return False
    return torch.backends.mkldnn.is_available() and not is_cpu_autocast()


def _suits(rows: Tensor, weight: Tensor) -> bool:
    return (
        rows.numel() * len(weight) >= _MIN_PRODUCTS
        and min(rows.dim(), weight.dim()) >= 2
        and rows.dtype == weight.dtype == torch.float32
    )
