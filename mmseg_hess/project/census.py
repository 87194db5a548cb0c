"""What the values of a set of masks are, before anybody says what they mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..errors import InputError
from ..io.labels.stored import TRANSPARENT, StoredMask, channels

_MAX_VALUES = 20_000  # of one mask, and above what JPEG makes of a few colours


class MaskCount(NamedTuple):
    """One mask without its pixels: the tables are cut to the values in use."""

    mask: StoredMask
    inner: np.ndarray  # (N,): of each value's pixels, those whose eight neighbours have it too
    between: np.ndarray  # (N,): and those that have both a darker and a brighter neighbour


def count_mask(mask: StoredMask) -> MaskCount:
    if len(mask.counts) > _MAX_VALUES:
        raise InputError(f'The mask {mask.path} has the colours of a photograph. Is it an image?')
    ranks = np.argsort(np.argsort(mask.colours, kind='stable')).astype(np.uint16)
    ordered = ranks[mask.places] if mask.mode == 'P' else mask.places
    lowest, highest = _around(ordered)
    edges, between = (
        np.bincount(mask.places[where], minlength=len(mask.counts))
        for where in (lowest != highest, (lowest < ordered) & (ordered < highest))
    )
    used = mask.counts > 0
    cut = mask._replace(
        places=np.empty((0, 0), np.uint8),
        counts=mask.counts[used],
        numbers=None if mask.numbers is None else mask.numbers[used],
        colours=mask.colours[used],
    )
    return MaskCount(cut, (mask.counts - edges)[used], between[used])


def on_edges(labels: np.ndarray) -> np.ndarray:
    """``(H, W)`` booleans: whether one of a pixel's eight neighbours differs from it."""
    return np.not_equal(*_around(labels))


def _around(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest value in each 3 × 3 square."""
    square = np.ones((3, 3), np.uint8)
    return cv2.erode(values, square), cv2.dilate(values, square)


@dataclass
class Census:
    """The distinct values of all masks, ascending, read as numbers or as colours."""

    by_colour: bool
    keys: np.ndarray
    counts: np.ndarray
    inner: np.ndarray
    between: np.ndarray
    files: list[tuple[StoredMask, np.ndarray]]  # each mask with its own keys

    @classmethod
    def of(cls, counted: Sequence[MaskCount], by_colour: bool) -> 'Census':
        files = [(mask, mask.colours if by_colour else mask.levels()) for mask, *_ in counted]
        keys, place = np.unique(np.concatenate([own for _, own in files]), return_inverse=True)
        tables = np.hstack([(mask.counts, inner, between) for mask, inner, between in counted])
        counts, inner, between = (np.bincount(place, table) for table in tables)
        return cls(by_colour, keys, counts, inner, between, files)

    def file_with(self, key: int) -> str:
        return next(mask.path for mask, own in self.files if key in own)

    @property
    def strays(self) -> np.ndarray:
        """``(N,)`` booleans: rare values that never fill 3 × 3 pixels look like accidents."""
        return (self.inner == 0) & (self.counts < 1e-3 * self.counts.sum())

    @property
    def lossy(self) -> bool:
        return any(mask.lossy for mask, _ in self.files)


def needs_colours(masks: Sequence[StoredMask]) -> bool:
    """Whether the stored numbers fail to mean the same in every file."""
    if any(mask.numbers is None and not _is_tinted_grey(mask) for mask in masks):
        return True
    if any(mask.mode.endswith('A') and TRANSPARENT in mask.colours for mask in masks):
        return True
    tabled = {
        pair
        for mask in masks
        if mask.mode in ('P', '1')
        for pair in zip(mask.levels().tolist(), mask.colours.tolist(), strict=True)
    }
    if len(dict(tabled)) < len(tabled):
        return True
    # Index 1 of a white palette entry, beside files that store that white as 255.
    plain = {int(c) for mask in masks if mask.mode not in ('P', '1') for c in mask.colours}
    return any(colour in plain and colour != number * 0x010101 for number, colour in tabled)


def _is_tinted_grey(mask: StoredMask) -> bool:
    return mask.lossy and np.ptp(channels(mask.colours), axis=1).max() <= 32
