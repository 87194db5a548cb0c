"""One table between the values that masks store and class indices."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...errors import InputError
from ..geo import Tag, geotiff
from .stored import TRANSPARENT, StoredMask, channels
from .stored import open_mask as open_mask

IGNORE_INDEX = 255
OTHERS = 'others'

Value = int | str  # a number, '#rrggbb' or 'transparent'


def code(value: Value) -> int:
    if isinstance(value, int):
        return value
    if value == 'transparent':
        return TRANSPARENT
    if not re.fullmatch(r'#[0-9a-fA-F]{6}', str(value)):
        raise InputError(f"A mask value is a number, '#rrggbb' or 'transparent', got {value!r}")
    return int(value[1:], 16)


def value_of(key: int, by_colour: bool) -> Value:
    if not by_colour:
        return int(key)
    return 'transparent' if key == TRANSPARENT else f'#{key:06x}'


@dataclass(frozen=True)
class MaskEncoding:
    """What the masks of a data set store for each class.

    Args:
        values: For each class, a value or a list of them, of which the first is written.
            Numbers are grey levels or palette indices. ``'#rrggbb'`` and ``'transparent'``
            are what a pixel looks like, whatever the kind of file.
        ignore: The values without a label. ``'others'`` stands for all that are not listed.
        nearest: Any other value takes the nearest class, for JPEG and anti-aliased masks.
        mode: ``'P'`` writes numbers with a palette, and ``'1'`` with one bit.
    """

    values: Sequence[Value | Sequence[Value]]
    ignore: Sequence[Value] = ()
    nearest: bool = False
    mode: str | None = None

    def __post_init__(self) -> None:
        listed = [value for value, _ in self._pairs()]
        if len({isinstance(value, str) for value in listed}) > 1:
            raise InputError(f'Mask values must be all numbers or all colours, got {listed}')
        if len(set(map(code, listed))) < len(listed):
            raise InputError(f'A mask value may have one meaning only, got {listed}')
        if self.mode not in (None, 'P', '1'):
            raise InputError(f"mode must be None, 'P' or '1', got {self.mode!r}")

    @property
    def by_colour(self) -> bool:
        return isinstance(self._pairs()[0][0], str)

    def _pairs(self) -> list[tuple[Value, int]]:
        return [
            (value, label)
            for label, group in enumerate(self.values)
            for value in ([group] if isinstance(group, int | str) else group)
        ] + [(value, IGNORE_INDEX) for value in self.ignore if value != OTHERS]

    def decode(self, mask: StoredMask) -> np.ndarray:
        """``(H, W)`` uint8 class indices."""
        return self.labels(mask)[mask.places]  # `take` would first widen every index to 64 bits

    def labels(self, mask: StoredMask) -> np.ndarray:
        """``(N,)`` uint8: the class of each of the mask's values. Refuses one that has none."""
        keys = self._keys(mask)
        listed, classes = np.array(sorted((code(v), label) for v, label in self._pairs())).T
        place = np.searchsorted(listed, keys).clip(max=len(listed) - 1)
        labels = classes[place].astype(np.uint8)
        unknown = (listed[place] != keys) & (mask.counts > 0)
        if self.nearest:
            points = channels if self.by_colour else lambda numbers: numbers[:, None]
            named = classes != IGNORE_INDEX
            gaps = points(keys[unknown])[:, None] - points(listed[named])
            labels[unknown] = classes[named][np.square(gaps).sum(2).argmin(1)]
        elif OTHERS in self.ignore:
            labels[unknown] = IGNORE_INDEX
        elif unknown.any():
            found = ', '.join(str(value_of(key, self.by_colour)) for key in keys[unknown][:8])
            raise InputError(
                f'The mask {mask.path} has the {"colour" if self.by_colour else "value"} '
                f'{found}, which no class has and which is not ignored.'
            )
        return labels

    def _keys(self, mask: StoredMask) -> np.ndarray:
        if self.by_colour:
            return mask.colours
        if mask.numbers is not None or self.nearest:
            return mask.levels()
        raise InputError(
            f'The mask {mask.path} is {mask.mode} in colour, but the classes are numbers. '
            f'`mmseg-hess init` makes a table of colours.'
        )

    @property
    def suffix(self) -> str:
        """Of written masks. PNG holds neither negative numbers nor those beyond 16 bits."""
        fits = self.by_colour or all(0 <= key <= 65535 for key in self.written())
        return '.png' if fits else '.tif'

    def encode(
        self, labels: np.ndarray, palette: Sequence[Sequence[int]], place: Sequence[Tag] = ()
    ) -> bytes:
        """``(H, W)`` class indices as a file with ``suffix``, stored as this set's masks are.

        With the tags of a ``place`` on the Earth, the file is a GeoTIFF.
        """
        keys = self.written()
        if labels.max(initial=0) == IGNORE_INDEX >= len(keys):
            ignored = [code(value) for value in self.ignore if value != OTHERS]
            if not ignored:
                raise InputError('Some pixels have no label, but metainfo.masks ignores no value.')
            keys = np.append(keys, [ignored[0]] * (IGNORE_INDEX + 1 - len(keys)))
        fits = self.by_colour or 0 <= keys.min() <= keys.max() <= 65535
        if self.by_colour:
            table = channels(keys).astype(np.uint8)
            if TRANSPARENT in keys:
                table = np.column_stack([table, 255 * (keys != TRANSPARENT).astype(np.uint8)])
            elif (table == table[:, :1]).all():
                table = table[:, 0]
        elif not fits:
            table = keys.astype(np.int32)
        else:
            table = keys.astype(bool if self.mode == '1' else np.min_scalar_type(keys.max()))
        colours = None
        if self.mode == 'P' and not self.by_colour:
            colours = np.zeros((256, 3), np.uint8)
            colours[self.written()] = palette
        if place:
            return geotiff(table[labels], place, colours)
        image = Image.fromarray(table[labels])
        if colours is not None:
            image.putpalette(colours.tobytes())
        content = io.BytesIO()
        image.save(content, 'PNG' if fits else 'TIFF')
        return content.getvalue()

    def written(self) -> np.ndarray:
        """``(K,)``: the code that is written for each class."""
        return np.array([code(v if isinstance(v, int | str) else v[0]) for v in self.values])


def require_same_size(image: str, size: tuple[int, ...], mask: StoredMask) -> None:
    """``size`` is the image's ``(H, W)``."""
    height, width = mask.places.shape
    if (height, width) == size:
        return
    turned = ' If masks were drawn without the EXIF rotation, use `init --no-exif`.'
    raise InputError(
        f'The image {image} is {size[1]} × {size[0]}, but its mask {mask.path} is '
        f'{width} × {height}.{turned if (width, height) == size else ""}'
    )
