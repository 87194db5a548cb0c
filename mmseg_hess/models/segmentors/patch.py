"""A pretrained encoder under a small head, which learns from features that are encoded once."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import torch
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor, nn

from ...datasets.patch_table import Crops
from ...functional.framing import Framing
from ...functional.precision import fast_autocast
from ...functional.upload import uploaded
from .network import PredictingNetwork, without_downloads
from .windowed import RecipeEncoderDecoder

FRAME_PATCHES = 640  # of a whole image, unless a finer scale proves better
_WINDOW, _OVERLAP = 48, 4  # patches


@MODELS.register_module()
class PatchSegmentor(RecipeEncoderDecoder):
    """A ``TimmEncoder`` and a ``PatchDetailHead``, which takes its sizes from that encoder.

    Unless ``test_cfg`` has ``pixels`` or ``shrink``, it predicts at the scale that
    ``PatchTrainLoop`` chose, which is stored with the weights.
    """

    scale: Tensor  # pixels, or 0; and shrink

    def __init__(self, *args: Any, test_cfg: Mapping | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.test_cfg = test_cfg or {}
        pixels = FRAME_PATCHES * self.backbone.patch_size**2
        self.register_buffer('scale', torch.tensor([pixels, 1.0]))
        self.set_scale(pixels=pixels)

    @classmethod
    def predicting_network(cls, config: Mapping[str, Any]) -> PredictingNetwork:
        return PredictingNetwork(without_downloads(config), ('',), parts=None)

    @property
    def patch_head(self) -> Any:
        """The ``PatchDetailHead``, with or without evidence around it."""
        return getattr(self.decode_head, 'head', self.decode_head)

    @property
    def has_stated_scale(self) -> bool:
        return any(self.test_cfg.get(key) for key in ('pixels', 'shrink'))

    @property
    def framing(self) -> Framing:
        patch = self.backbone.patch_size
        defaults = dict(
            mode='windows',
            edge='fit',
            crop_size=_WINDOW * patch,
            stride=(_WINDOW - _OVERLAP) * patch,
            size_multiple=self.backbone.size_multiple,
        )
        scale = {} if self.has_stated_scale else self._scale
        return Framing.of(defaults | dict(self.test_cfg) | scale)

    def set_scale(self, pixels: float = 0, shrink: float = 1) -> None:
        self.scale = self.scale.new_tensor([pixels, shrink])
        pixels, shrink = self.scale.tolist()  # as a checkpoint will give them back
        self._scale = dict(pixels=pixels or None, shrink=shrink)

    def with_new_head(self, weights: Mapping[str, Tensor] | None = None) -> 'PatchSegmentor':
        """A model that shares this one's encoder, under an untrained head or ``weights``."""
        twin = deepcopy(self, {id(self.backbone): self.backbone})
        twin._init_decode_head(self._head_config)
        if weights is not None:
            twin.decode_head.load_state_dict(weights)
        return twin.to(self.scale.device)

    def train_step(self, data: Any, optim_wrapper: Any) -> dict[str, Tensor]:
        """Takes ``Crops`` by the name of their stream, or an ordinary batch."""
        if 'inputs' in data:
            return super().train_step(data, optim_wrapper)
        losses: dict[str, Tensor] = {}
        with optim_wrapper.optim_context(self), fast_autocast(self.scale.device):
            for stream, crops in data.items():
                losses |= {f'{stream}.{key}': x for key, x in self.crop_losses(crops).items()}
        total, logged = self.parse_losses(losses)
        optim_wrapper.update_params(total)
        return logged

    def crop_losses(self, crops: Crops) -> dict[str, Tensor]:
        """The head's losses. The encoder runs only for crops that come without features."""
        pixels, features, labels = uploaded(crops, self.scale.device)
        images = None if pixels is None else self.normalised(pixels)
        output = self.decode_head(
            self.extract_feat(images) if features is None else (images, features)
        )
        if output.shape[2:] != labels.shape[1:]:
            output = nn.functional.interpolate(output, labels.shape[1:], mode='bilinear')
        # As one tall image, the batch needs a single data sample.
        tall = output.permute(0, 2, 3, 1).flatten(0, 1)[None].permute(0, 3, 1, 2)
        sample = SegDataSample(gt_sem_seg=PixelData(data=labels.flatten(0, 1)[None].long()))
        return self.decode_head.loss_by_feat(tall, [sample])

    def _init_decode_head(self, decode_head: dict) -> None:
        self._head_config = decode_head
        config = deepcopy(decode_head)
        sizes = dict(in_channels=self.backbone.width, patch_size=self.backbone.patch_size)
        config.get('head', config).update(sizes)
        super()._init_decode_head(config)
        if self.is_evidential:
            # The head's last map has the classes' scores already, which the evidence starts from.
            layer = self.decode_head.evidence
            start = layer.from_classifier(torch.eye(self.num_classes))[:, :, None, None]
            layer.conv.weight.data.mul_(0.1).add_(start)

    def _load_from_state_dict(self, *args: Any) -> None:
        super()._load_from_state_dict(*args)
        self.set_scale(*self.scale.tolist())
