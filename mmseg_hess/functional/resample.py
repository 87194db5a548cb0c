"""Bilinear resizing, of every channel or of one channel for each pixel."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def resize(maps: Tensor, size: Sequence[int], align_corners: bool) -> Tensor:
    """``(B, C, h, w)`` to ``(B, C, *size)``."""
    return F.interpolate(maps, tuple(size), mode='bilinear', align_corners=align_corners)


def resize_at_label(maps: Tensor, label: Tensor, align_corners: bool) -> Tensor:
    """Equals ``resize(maps, (H, W)).gather(1, label)``, at a cost that is free of K.

    Args:
        maps: ``(B, K, h, w)``.
        label: ``(B, H, W)`` int64 channel indices.

    Returns:
        ``(B, H, W)``.
    """
    height, width = maps.shape[-2:]
    top, bottom, down = _neighbours(height, label.shape[-2], align_corners, maps)
    left, right, across = _neighbours(width, label.shape[-1], align_corners, maps)
    rows = torch.stack([top, top, bottom, bottom])[:, :, None]
    columns = torch.stack([left, right, left, right])[:, None, :]
    row_weights = torch.stack([1 - down, 1 - down, down, down])[:, :, None]
    column_weights = torch.stack([1 - across, across, 1 - across, across])[:, None, :]

    index = label[:, None] * (height * width) + (rows * width + columns)
    corners = maps.flatten(1).gather(1, index.flatten(1)).view_as(index)
    return (corners * (row_weights * column_weights)).sum(1)


def _neighbours(
    source: int, target: int, align_corners: bool, like: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """For each of ``target`` positions: the source index before, after, and the latter's weight."""
    steps = torch.arange(target, dtype=like.dtype, device=like.device)
    if align_corners:
        position = steps * ((source - 1) / max(target - 1, 1))
    else:
        position = ((steps + 0.5) * (source / target) - 0.5).clamp(min=0)
    before = position.long()
    return before, (before + 1).clamp(max=source - 1), position - before
