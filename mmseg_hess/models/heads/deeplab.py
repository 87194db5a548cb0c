"""UniMatch V1's decoder."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmseg.models.decode_heads.aspp_head import ASPPModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from ...functional import resize
from .base import UniMatchHead


@MODELS.register_module()
class UniMatchDeepLabHead(UniMatchHead):
    """DeepLabV3+ with plain convolutions and a 1×1 projection, where MMSeg's has neither.

    Args:
        in_channels: Of the shallow and of the deep feature map.
        channels: The width of the pyramid and of the fusion.
        dilations: The pyramid's rates, beside its 1×1 and pooled branches.
        detail_channels: What the shallow features are reduced to.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 256,
        dilations: Sequence[int] = (6, 12, 18),
        detail_channels: int = 48,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault('norm_cfg', dict(type='SyncBN'))
        super().__init__(list(in_channels), channels, **kwargs)
        shallow, deep = in_channels
        layers = dict(conv_cfg=self.conv_cfg, norm_cfg=self.norm_cfg, act_cfg=self.act_cfg)
        conv = partial(ConvModule, **layers)
        self.pyramid = ASPPModule((1, *dilations), deep, channels, **layers)
        self.pooled = conv(deep, channels, 1)
        self.project = conv((len(dilations) + 2) * channels, channels, 1)
        self.detail = conv(shallow, detail_channels, 1)
        self.fuse = nn.Sequential(
            conv(detail_channels + channels, channels, 3, padding=1),
            conv(channels, channels, 3, padding=1),
        )

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Two feature maps to ``(B, K, h, w)``, at the shallow one's size."""
        shallow, deep = self._transform_inputs(inputs)
        pooled = self.pooled(deep.mean((2, 3), keepdim=True)).expand(-1, -1, *deep.shape[2:])
        context = self.project(torch.cat([*self.pyramid(deep), pooled], 1))
        context = resize(context, shallow.shape[2:], self.align_corners)
        return self.cls_seg(self.fuse(torch.cat([self.detail(shallow), context], 1)))
