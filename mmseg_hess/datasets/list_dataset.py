"""A data set named by a list file."""

import os
from typing import Any

from mmengine.dataset import BaseDataset
from mmseg.registry import DATASETS
from mmseg.utils import get_classes, get_palette

from .checks import check_classes, check_files
from .lists import read_list
from .masks import IGNORE_INDEX


@DATASETS.register_module()
class ListDataset(BaseDataset):
    """The images and masks of a list, checked as it is built.

    Args:
        ann_file: The list, absolute or relative to ``data_root``.
        data_root: The folder that the list's paths start from.
        metainfo: ``classes``, the names in index order, and optionally their ``palette``.
            Or the name of a set that MMSeg knows, such as ``'voc'``, or ``'coco'``.
        labeled: If false, masks are never opened, whether or not the list names them.
    """

    def __init__(
        self,
        ann_file: str,
        data_root: str,
        metainfo: dict | str,
        labeled: bool = True,
        **kwargs: Any,
    ) -> None:
        if isinstance(metainfo, str):
            metainfo = _named_metainfo(metainfo)
        count = len(metainfo.get('classes', ()))
        if not 2 <= count <= IGNORE_INDEX:
            raise ValueError(f'metainfo must name 2 to {IGNORE_INDEX} classes, got {count}')
        colours = get_palette('ade') * 2
        self.labeled = labeled
        super().__init__(
            ann_file=ann_file,
            data_root=os.path.expanduser(data_root),
            metainfo=dict(palette=colours[:count]) | dict(metainfo),
            **kwargs,
        )

    def load_data_list(self) -> list[dict]:
        classes = self.metainfo['classes']
        items = []
        for line, image, mask in read_list(self.ann_file):
            item = dict(img_path=os.path.join(self.data_root, image), seg_map_path=None)
            if self.labeled:
                if mask is None:
                    raise ValueError(f'{self.ann_file}, line {line}: {image!r} has no mask.')
                item['seg_map_path'] = os.path.join(self.data_root, mask)
            items.append(item | dict(num_classes=len(classes)))
        pixels = check_files(items, len(classes))
        if self.labeled:
            check_classes(pixels, classes, self.ann_file)
        return items


def _named_metainfo(name: str) -> dict:
    if name != 'coco':
        return dict(classes=get_classes(name), palette=get_palette(name))
    # COCO-Stuff lists the 80 things first, in the order of their ids.
    return dict(
        classes=['background', *get_classes('cocostuff')[:80]],
        palette=[[0, 0, 0], *get_palette('cocostuff')[:80]],
    )
