"""Sizes and positions for evaluating an image."""

from collections.abc import Sequence
from typing import Literal


def nearest_multiple(size: Sequence[int], multiple: int) -> tuple[int, ...]:
    """Each side rounded to the nearest positive multiple, halves upward."""
    counts = [(2 * side + multiple) // (2 * multiple) for side in size]
    # Lifts 0 to 1 by arithmetic alone, which an exported graph can follow and `max` it cannot.
    return tuple((count + 1 // (count + 1)) * multiple for count in counts)


def window_starts(
    length: int, window: int, stride: int, edge: Literal['truncate', 'shift']
) -> list[int]:
    """Where sliding windows begin along one side.

    Args:
        edge: ``'truncate'`` steps on to the end, and lets the image cut the last windows short.
            ``'shift'`` stops at the first that reaches the end, and moves it back inside.
    """
    if not 0 < stride <= window:
        raise ValueError(f'A stride of {stride} does not cover the image with windows of {window}.')
    if edge == 'truncate':
        return list(range(0, length, stride))
    if edge == 'shift':
        last = max(length - window, 0)
        return [*range(0, last, stride), last]
    raise ValueError(f"edge must be 'truncate' or 'shift', got {edge!r}")
