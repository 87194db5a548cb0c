"""A prediction in a data sample, which for a large image never holds every class at full size."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from torch import Tensor

from ...functional.framing import MAX_WHOLE_PIXELS
from ...functional.rows import Rows, empty_like_rows

_MAX_KEPT_VALUES = 2**27  # of K × H × W, at four bytes each

Strips = Iterator[tuple[slice, Tensor]]  # from the top down: rows, and their output (K, n, W)


class DeferredOutput(PixelData):
    """The ``seg_logits`` of a large image, which are computed when ``data`` is read."""

    @property
    def data(self) -> Tensor:
        return torch.cat([output for _, output in self.strips()], 1)


def store_result(
    sample: SegDataSample, strips: Callable[[], Strips], shape: tuple[int, int, int]
) -> SegDataSample:
    """Sets ``pred_sem_seg`` and ``seg_logits`` from an output of ``shape``, ``(K, H, W)``."""
    classes, height, width = shape
    is_kept = height * width <= min(MAX_WHOLE_PIXELS, _MAX_KEPT_VALUES // classes)
    label_type = torch.int64 if is_kept or classes > 255 else torch.uint8
    labels = kept = None
    for rows, output in strips():
        if labels is None:
            labels = output.new_empty((1, height, width), dtype=label_type)
            kept = empty_like_rows(output[None], height, width)[0] if is_kept else None
        labels[0, rows] = output.max(0).indices
        if kept is not None:
            kept[:, rows] = output
    sample.pred_sem_seg = PixelData(data=labels)
    if is_kept:
        sample.seg_logits = PixelData(data=kept)
    else:
        sample.seg_logits = DeferredOutput(metainfo=dict(strips=strips))
    return sample


def output_strips(sample: SegDataSample | Mapping[str, Any]) -> Strips:
    """A prediction's ``seg_logits`` in bounded memory, from a sample or a metric's dictionary."""
    output: Any = sample.get('seg_logits')
    if output.get('strips') is not None:
        return output.get('strips')()
    data = output.get('data')
    return Rows.of(data[None]).strips(len(data), data.device)


def thinned(sample: SegDataSample, most_pixels: int) -> SegDataSample:
    """The output and both label maps on a regular grid of about that many pixels, or fewer."""
    step = math.ceil(math.sqrt(sample.pred_sem_seg.data.numel() / most_pixels))
    if step == 1:
        return sample
    # A slice alone would keep its whole strip in memory.
    parts = [x[:, -rows.start % step :: step, ::step].clone() for rows, x in output_strips(sample)]
    maps = {key: sample.get(key).data[:, ::step, ::step] for key in ('gt_sem_seg', 'pred_sem_seg')}
    maps['seg_logits'] = torch.cat(parts, 1)
    return SegDataSample(**{key: PixelData(data=x) for key, x in maps.items()})
