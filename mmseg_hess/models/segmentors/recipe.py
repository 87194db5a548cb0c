"""The recipes' ways of evaluating an image."""

import warnings
from itertools import product

import torch
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS
from torch import Tensor

from ...functional import nearest_multiple, resize, window_starts
from ..heads import EvidentialDecodeHead


@MODELS.register_module()
class RecipeEncoderDecoder(EncoderDecoder):
    """An ``EncoderDecoder`` whose ``test_cfg`` has two more forms.

    - ``dict(mode='whole', size_multiple=14)`` resizes to the nearest multiple, and back.
    - ``dict(mode='windows', crop_size=(h, w), stride=(h, w), edge='truncate' or 'shift')``
      averages probabilities, where MMSeg's ``'slide'`` averages logits. Both average evidence.
    """

    @property
    def is_evidential(self) -> bool:
        return isinstance(self.decode_head, EvidentialDecodeHead)

    def inference(self, inputs: Tensor, batch_img_metas: list[dict]) -> Tensor:
        """``(B, 3, H, W)`` to logits or evidence, ``(B, K, H, W)``."""
        if self.test_cfg is None or self.test_cfg.get('mode', 'whole') == 'whole':
            return self._whole(inputs)
        if self.test_cfg['mode'] == 'windows':
            return self._windows(inputs)
        return super().inference(inputs, batch_img_metas)

    def _whole(self, images: Tensor) -> Tensor:
        size = images.shape[-2:]
        fitted = torch.Size(nearest_multiple(size, (self.test_cfg or {}).get('size_multiple', 1)))
        if fitted != size:
            images = resize(images, fitted, self.align_corners)
        with warnings.catch_warnings():
            # MMSeg would give the same advice once for every size of image.
            warnings.filterwarnings('ignore', 'When align_corners=True')
            output = self.encode_decode(images, [dict(img_shape=fitted)])
        return output if fitted == size else resize(output, size, self.align_corners)

    def _windows(self, images: Tensor) -> Tensor:
        size, window = images.shape[-2:], self.test_cfg['crop_size']
        starts = [
            window_starts(*side, self.test_cfg['edge'])
            for side in zip(size, window, self.test_cfg['stride'], strict=True)
        ]
        total = images.new_zeros((len(images), self.out_channels, *size), dtype=torch.float32)
        visits = total.new_zeros(size)
        for top, left in product(*starts):
            area = (..., slice(top, top + window[0]), slice(left, left + window[1]))
            output = self._whole(images[area]).float()
            total[area] += output if self.is_evidential else output.softmax(1)
            visits[area] += 1
        total /= visits
        return total if self.is_evidential else total.clamp_(min=1e-37).log_()
