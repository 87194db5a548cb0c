"""What UniMatch's two decoders share."""

from typing import Any

from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from torch import nn


class UniMatchHead(BaseDecodeHead):
    """A decode head over several feature maps, with UniMatch's defaults.

    Those are: no dropout, aligned corners, a loss that leaves ignored pixels out of its mean,
    and PyTorch's own initialisation.
    """

    def __init__(self, in_channels: list[int], channels: int, **kwargs: Any) -> None:
        defaults = dict(
            in_index=list(range(len(in_channels))),
            dropout_ratio=0,
            align_corners=True,
            loss_decode=dict(type='CrossEntropyLoss', avg_non_ignore=True),
            init_cfg=None,
        )
        super().__init__(
            in_channels, channels, input_transform='multiple_select', **(defaults | kwargs)
        )

    def init_weights(self) -> None:
        if self.is_init:
            return
        # MMCV starts a wide convolution up to seven times larger. Under BatchNorm that
        # divides its effective learning rate by fifty, which the recipes do not expect.
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                module.reset_parameters()
        super().init_weights()
