"""A prediction that is kept as strips."""

import pytest
import torch
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample
from torch.testing import assert_close

from mmseg_hess.models.segmentors import results


@pytest.mark.parametrize(('most', 'step'), [(23 * 10, 1), (30, 3), (6, 7)])
def test_thinning_keeps_output_and_labels_on_one_grid(monkeypatch, most, step):
    monkeypatch.setattr(results, 'MAX_WHOLE_PIXELS', 1)
    output, truth = torch.rand(3, 23, 10), torch.randint(3, (1, 23, 10))
    strips = [(slice(top, top + 4), output[:, top : top + 4]) for top in range(0, 23, 4)]
    sample = SegDataSample(gt_sem_seg=PixelData(data=truth))
    thin = results.thinned(results.store_result(sample, strips.__iter__, output.shape), most)
    assert_close(thin.seg_logits.data, output[:, ::step, ::step])
    assert_close(thin.gt_sem_seg.data, truth[:, ::step, ::step])
    assert_close(thin.pred_sem_seg.data[0].long(), thin.seg_logits.data.argmax(0))
