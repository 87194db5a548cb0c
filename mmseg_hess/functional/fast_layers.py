"""The faster linear layers and attention, for any network that predicts."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from .attention import attention
from .linear import suits_onednn
from .onednn import prefers_onednn, product


def fast_layers(device: torch.device) -> AbstractContextManager:
    """Not for training, where activation checkpointing would recompute outside of this block."""
    return _Replacing() if prefers_onednn(device) and not torch.is_grad_enabled() else nullcontext()


class _Replacing(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if func is F.linear and len(args) == 3 and suits_onednn(*args[:2]):
            func = product
        elif func is F.scaled_dot_product_attention:
            func = attention
        return func(*args, **(kwargs or {}))
