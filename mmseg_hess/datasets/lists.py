"""List files: a line is ``image`` or ``image mask``."""

import re
from pathlib import Path
from typing import NamedTuple

# Paths may hold spaces, so a line is cut only at a tab, or after an image's suffix.
_SEPARATOR = re.compile(
    r'\s*\t\s*|(?:(?<=\.(?:jpg|png|bmp|tif|pgm|ppm))|(?<=\.(?:jpeg|tiff|webp)))\s+', re.IGNORECASE
)


class Entry(NamedTuple):
    line: int
    image: str
    mask: str | None


def read_list(path: str | Path) -> list[Entry]:
    """The lines of a UTF-8 list, whatever its line ends, blank lines and direction of slashes."""
    try:
        text = Path(path).read_text(encoding='utf-8-sig')
    except FileNotFoundError:
        raise FileNotFoundError(
            f'The list {path} does not exist. Does DATA_ROOT name the folder of the data set?'
        ) from None
    except UnicodeDecodeError as error:
        raise ValueError(f'The list {path} must be saved as UTF-8: {error}') from None

    entries = []
    for number, line in enumerate(text.split('\n'), 1):
        if not line.strip():
            continue
        image, *masks = _SEPARATOR.split(line.strip().replace('\\', '/'))
        if len(masks) > 1:
            raise ValueError(f'{path}, line {number}: expected "image" or "image mask": {line!r}')
        entries.append(Entry(number, image, masks[0] if masks else None))
    if not entries:
        raise ValueError(f'The list {path} is empty.')
    return entries
