"""Which of MMSeg's heads can be driven through their ``forward`` alone."""

from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from torch import nn


def is_plain_head(head: nn.Module) -> bool:
    return not _own_methods(head)


def _own_methods(head: nn.Module) -> list[str]:
    return [
        method
        for method in ('loss', 'loss_by_feat', 'predict')
        if getattr(type(head), method, None) is not getattr(BaseDecodeHead, method)
    ]


def require_plain_head(head: nn.Module, user: str) -> None:
    """Refuses a head that is more than one ``(B, K, h, w)`` map of class scores."""
    name = type(head).__name__
    own_methods = _own_methods(head)
    if own_methods:
        raise TypeError(
            f'{user} cannot use {name}: its own {" and ".join(own_methods)} would be skipped. '
            f'Choose a head with one output, such as FCNHead, UPerHead or SegformerHead.'
        )
    if head.out_channels == 1:
        raise ValueError(
            f'{user} cannot use {name} with out_channels=1: every pixel would get the one class. '
            f'For a binary task set num_classes=2 and leave out_channels unset.'
        )
