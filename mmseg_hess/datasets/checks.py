"""What is verified about a list's files before step 1."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from mmengine.logging import print_log
from PIL import Image

from .masks import IGNORE_INDEX, read_mask, size_mismatch

_CHUNK = 1024  # bounds the number of pending jobs


def check_files(items: Sequence[dict], num_classes: int) -> np.ndarray:
    """Opens every image's header and reads every mask.

    Returns:
        ``(256,)``: how many pixels hold each mask value.
    """
    pixels = np.zeros(IGNORE_INDEX + 1, np.int64)
    with ThreadPoolExecutor() as pool:
        for start in range(0, len(items), _CHUNK):
            chunk = items[start : start + _CHUNK]
            pixels += sum(pool.map(lambda item: _check_item(item, num_classes), chunk))
    return pixels


def check_classes(pixels: np.ndarray, classes: Sequence[str], list_path: str) -> None:
    """Refuses masks with fewer than two classes, and names the classes without a pixel."""
    absent = [name for name, count in zip(classes, pixels, strict=False) if count == 0]
    if len(classes) - len(absent) < 2:
        raise ValueError(
            f'The masks of {list_path} hold fewer than two classes. {IGNORE_INDEX} means '
            f'"ignore": if it marks the foreground, save the foreground as 1.'
        )
    if absent:
        print_log(f'No mask of {list_path} has a pixel of {absent}.', 'current', logging.WARNING)


def _check_item(item: dict, num_classes: int) -> np.ndarray | int:
    image_path, mask_path = item['img_path'], item.get('seg_map_path')
    try:
        with Image.open(image_path) as image:
            size, mode = image.size[::-1], image.mode
    except OSError as error:
        raise type(error)(f'Cannot read the image {image_path}: {error}') from None
    if mode.startswith(('I', 'F')):
        raise ValueError(f'The image {image_path} has more than 8 bits: convert it to 8 bits.')
    if mask_path is None:
        return 0
    mask = read_mask(mask_path, num_classes)
    # The loader may turn a photograph upright, so LoadMask has the last word on orientation.
    if sorted(mask.shape) != sorted(size):
        raise size_mismatch(image_path, size, mask_path, mask.shape)
    return np.bincount(mask.ravel(), minlength=IGNORE_INDEX + 1)
