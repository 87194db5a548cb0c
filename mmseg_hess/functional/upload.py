"""Moving many tensors to a GPU in one transfer, for which the host does not wait."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

_ALIGNMENT = 256  # bytes, as some kernels expect of a tensor's start


def uploaded(items: Sequence[Any], device: torch.device) -> list[Any]:
    """``items``, with their tensors on ``device``. Work on those can be queued at once."""
    places = [place for place, x in enumerate(items) if isinstance(x, Tensor) and x.is_cpu]
    if device.type in ('cpu', 'mps') or not places:  # Apple's GPUs have no pinned memory
        return [x.to(device) if isinstance(x, Tensor) else x for x in items]
    sizes = (-(-items[place].nbytes // _ALIGNMENT) * _ALIGNMENT for place in places)
    *starts, total = accumulate(sizes, initial=0)
    pinned = torch.empty(total, dtype=torch.uint8, pin_memory=True)
    for place, start in zip(places, starts, strict=True):
        _laid_out(pinned, start, items[place]).copy_(items[place])
    moved, results = pinned.to(device, non_blocking=True), list(items)
    for place, start in zip(places, starts, strict=True):
        results[place] = _laid_out(moved, start, items[place])
    return results


def _laid_out(memory: Tensor, start: int, like: Tensor) -> Tensor:
    """Bytes from ``start`` on, with the type, the shape and the order of dimensions of ``like``."""
    values = memory[start : start + like.nbytes].view(like.dtype)
    return values.as_strided(like.shape, torch.empty_like(like, device='meta').stride())
