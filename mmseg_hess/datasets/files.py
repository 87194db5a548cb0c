"""Finding the pictures in a folder."""

import os
from collections.abc import Iterable
from pathlib import Path

# With some that may not decode: those get an error, where leaving them out would lose them.
_SUFFIXES = (
    *('.jpg', '.jpeg', '.jfif', '.png', '.bmp', '.gif', '.webp', '.tif', '.tiff', '.pgm', '.ppm'),
    *('.avif', '.jp2', '.heic', '.heif', '.dcm'),
)


def is_picture(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) and not name.startswith('.')


def pictures_in(folder: Path, without: Iterable[Path] = ()) -> list[Path]:
    """Sorted, at any depth, and without hidden files or the folders of ``without``."""
    if not folder.is_dir():
        raise FileNotFoundError(f'The folder {folder} does not exist.')
    seen = {path.resolve() for path in without}
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())  # a link may lead back
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(('.', '__MACOSX', '@eaDir'))
            and Path(parent, name).resolve() not in seen
        ]
        found += [Path(parent, name) for name in names if is_picture(name)]
    return sorted(found)
