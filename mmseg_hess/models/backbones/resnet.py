"""MMSeg's ResNet, with weights that download by name."""

from typing import Any

from mmseg.models.backbones import ResNet
from mmseg.registry import MODELS

from .weights import load_pretrained

_DEEP_STEM_RENAMES = ((r'^conv1\.', 'stem.'), (r'^bn1\.', 'stem.7.'))


@MODELS.register_module()
class PretrainedResNet(ResNet):
    """Takes the arguments of ``ResNet``.

    Args:
        pretrained: A Hugging Face name or a file, with the keys of timm, torchvision, MMSeg or
            UniMatch's own ResNet-101. ``None`` starts from random weights.
    """

    def __init__(self, depth: int, pretrained: str | None = None, **kwargs: Any) -> None:
        super().__init__(depth, **kwargs)
        self.pretrained = pretrained

    def init_weights(self) -> None:
        if self.is_init:
            return
        super().init_weights()
        if self.pretrained is not None:
            load_pretrained(self, self.pretrained, _DEEP_STEM_RENAMES if self.deep_stem else ())
