"""Test-time augmentation that keeps evidence as evidence."""

from functools import reduce

import torch
from mmengine.structures import PixelData
from mmseg.models import SegTTAModel
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

from ..heads import EvidentialDecodeHead


@MODELS.register_module()
class EvidentialTTAModel(SegTTAModel):
    """Averages an evidential model's evidence over the views; otherwise ``SegTTAModel``."""

    def merge_preds(self, data_samples_list: list[list[SegDataSample]]) -> list[SegDataSample]:
        if not isinstance(self.module.decode_head, EvidentialDecodeHead):
            return super().merge_preds(data_samples_list)
        for views in data_samples_list:
            evidence = reduce(torch.add, (view.seg_logits.data for view in views)) / len(views)
            views[0].seg_logits = PixelData(data=evidence)
            views[0].pred_sem_seg = PixelData(data=evidence.argmax(0, keepdim=True))
        return [views[0] for views in data_samples_list]
