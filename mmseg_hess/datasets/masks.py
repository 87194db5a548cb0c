"""Reading masks of class indices."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS
from PIL import Image

IGNORE_INDEX = 255


def read_mask(path: str, num_classes: int) -> np.ndarray:
    """``(H, W)`` uint8 class indices. Refuses any value that is neither a class nor ignored."""
    try:
        with Image.open(path) as image:
            mask, mode = np.asarray(image), image.mode
    except OSError as error:
        raise OSError(f'Cannot read the mask {path}: {error}') from None
    if mask.ndim != 2 or mode == 'F':
        raise ValueError(f'The mask {path} is {mode}, but must have one channel of class indices.')
    if mode == '1':
        mask = mask != 0
    unknown = (mask != IGNORE_INDEX) & ((mask < 0) | (mask >= num_classes))
    if unknown.any():
        raise ValueError(
            f'The mask {path} has the value {mask[unknown][0]}, which no class has: the classes '
            f'are 0 to {num_classes - 1}, and {IGNORE_INDEX} is ignored.'
        )
    return mask.astype(np.uint8)


def size_mismatch(image: str, image_size: tuple, mask: str, mask_size: tuple) -> ValueError:
    """The error for two files of different ``(height, width)``."""
    return ValueError(
        f'The image {image} is {image_size[1]} × {image_size[0]}, '
        f'but its mask {mask} is {mask_size[1]} × {mask_size[0]}.'
    )


@TRANSFORMS.register_module()
class LoadMask(BaseTransform):
    """``LoadAnnotations`` for a ``ListDataset``, which checks the mask's values and size.

    An unlabelled training image gets a blank mask. Later transforms pad that with the ignored
    value, which is how padding is tracked. At inference there is no mask, and nothing is added.
    """

    def transform(self, results: dict) -> dict:
        if 'seg_map_path' not in results:
            return results
        path, size = results['seg_map_path'], tuple(results['ori_shape'])
        if path is None:
            mask = np.zeros(size, np.uint8)
        else:
            mask = read_mask(path, results['num_classes'])
            if mask.shape != size:
                raise size_mismatch(results['img_path'], size, path, mask.shape)
        results['gt_seg_map'] = mask
        results['seg_fields'] = [*results.get('seg_fields', []), 'gt_seg_map']
        return results
