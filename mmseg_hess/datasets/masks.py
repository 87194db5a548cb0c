"""Loading a sample's mask."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from ..errors import InputError
from .encoding import StoredMask, open_mask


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


@TRANSFORMS.register_module()
class LoadMask(BaseTransform):
    """``LoadAnnotations`` for a ``ListDataset``, by its encoding and with the size checked.

    An unlabelled training image gets a blank mask. Later transforms pad that with the ignored
    value, which is how padding is tracked. At inference there is no mask, and nothing is added.
    """

    def transform(self, results: dict) -> dict:
        if 'seg_map_path' not in results:
            return results
        path, size = results['seg_map_path'], tuple(results['ori_shape'])
        if path is None:
            results['gt_seg_map'] = np.zeros(size, np.uint8)
        else:
            mask = open_mask(path, results['exif'])
            require_same_size(results['img_path'], size, mask)
            results['gt_seg_map'] = results['mask_encoding'].decode(mask)
        results['seg_fields'] = [*results.get('seg_fields', []), 'gt_seg_map']
        return results
