"""CutMix and complementary dropout."""

import torch
from torch import Tensor


def box_masks(boxes: Tensor, height: int, width: int) -> Tensor:
    """``(..., 4)`` boxes as (top, left, bottom, right) to ``(..., height, width)`` booleans."""
    top, left, bottom, right = boxes[..., None, None].unbind(-3)
    rows = torch.arange(height, device=boxes.device)[:, None]
    columns = torch.arange(width, device=boxes.device)
    return ((rows >= top) & (rows < bottom)) & ((columns >= left) & (columns < right))


def complementary_masks(batch_size: int, channels: int, device: torch.device) -> Tensor:
    """Channel scales for two stacked views, which see opposite halves of the channels.

    A random ``batch_size // 2`` of the images are left whole in both views.

    Returns:
        ``(2 * batch_size, channels, 1, 1)``, of 0, 1 and 2.
    """
    first = 2.0 * (torch.rand(batch_size, channels, device=device) < 0.5)
    whole = torch.randperm(batch_size, device=device) < batch_size // 2
    first = first.masked_fill(whole[:, None], 1.0)
    return torch.cat([first, 2 - first])[:, :, None, None]
