"""Matrix products through oneDNN, which on AMD's processors has twice the speed of torch's MKL."""

import torch
from torch import Tensor

from .precision import cpu_flags
from .strips import is_captured


def prefers_onednn(device: torch.device) -> bool:
    if is_captured() or device.type != 'cpu':
        return False
    return 'AuthenticAMD' in cpu_flags() and torch.backends.mkldnn.is_available()


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """``F.linear`` without gradients. It copies strided ``rows``, but no transposed ``weight``."""
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, 'none', [], '')  # as inductor
