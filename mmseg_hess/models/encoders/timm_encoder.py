"""Any of timm's encoders, as one grid of patch features."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from mmseg.registry import MODELS
from torch import Tensor

from ...errors import InputError
from ...functional import resize
from ...functional.fast_layers import fast_layers
from ...functional.precision import is_cpu_autocast
from ...io.cache import ArrayCache
from .weights import PretrainedEncoder

_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@MODELS.register_module()
class TimmEncoder(PretrainedEncoder):
    """Gives ``(images, grid)``: its input, and features ``(B, width, H / patch, W / patch)``.

    It takes RGB with ImageNet's normalisation, as MMSeg's configs give it, and converts that to
    the model's own. The features go through the model's final norm.

    Args:
        name: Such as ``'vit_small_patch14_dinov2.lvd142m'`` or ``'convnext_tiny'``.
        pretrained: ``True`` downloads timm's weights, and ``None`` starts from random ones.
            Anything else is a file of weights.
        out_indices: The blocks or stages whose features are joined. By default a transformer's
            last block, or the last two stages of a pyramid.
        frozen: Train none of its weights, and on a CPU keep the features in the ``ArrayCache``.
        options: More arguments for ``timm.create_model``.
    """

    pretrained: Any
    rescale: Tensor
    shift: Tensor
    is_tuned: Tensor  # whether its weights have been trained here

    def __init__(
        self,
        name: str,
        pretrained: bool | str | None = True,
        out_indices: Sequence[int] | None = None,
        frozen: bool = True,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.name, self.pretrained = name.removeprefix('timm/'), pretrained or None
        self.options: dict[str, Any] = dict(options or {}, num_classes=0)
        with torch.device('meta'):
            outline = self._create()
        if not hasattr(outline, 'forward_intermediates'):
            raise InputError(f"timm's {self.name} gives no feature maps.")
        if hasattr(outline, 'dynamic_img_size'):
            self.options['dynamic_img_size'] = True
        self.model = self._create()

        levels = self.model.feature_info
        is_pyramid = levels[0]['reduction'] != levels[-1]['reduction']
        self.out_indices = list(out_indices or ((-2, -1) if is_pyramid else (-1,)))
        strides = [levels[index]['reduction'] for index in self.out_indices]
        self.patch_size, self.size_multiple = min(strides), max(strides)
        self.width = sum(levels[index]['num_chs'] for index in self.out_indices)

        own = self.model.pretrained_cfg
        mean, std, own_mean, own_std = (
            torch.tensor(values)[:, None, None] for values in (*_IMAGENET, own['mean'], own['std'])
        )
        self.register_buffer('rescale', std / own_std, persistent=False)
        self.register_buffer('shift', (mean - own_mean) / own_std, persistent=False)
        self.register_buffer('is_tuned', torch.tensor(False))
        self._cache = ArrayCache()
        self.freeze(frozen)

    def freeze(self, frozen: bool = True) -> None:
        self.frozen, self._identity = frozen, b''
        self.model.requires_grad_(not frozen).eval()

    def train(self, mode: bool = True) -> 'TimmEncoder':
        self.training = mode  # BatchNorm keeps its statistics, which a few images would spoil
        return self

    def load_encoder(self, source: Any) -> None:
        if source is not True and not Path(source).expanduser().is_file():
            raise FileNotFoundError(f'The pretrained weights {source} do not exist.')
        file = {} if source is True else dict(file=str(Path(source).expanduser()))
        try:
            loaded = self._create(pretrained=True, pretrained_cfg_overlay=file)
        except OSError as error:
            raise OSError(
                f'Could not download the weights of {self.name} from huggingface.co. Check the '
                f'name and the connection, or set model.backbone.pretrained to a file.'
            ) from error
        self.model.load_state_dict(loaded.state_dict())
        self._identity = b''

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        # A GPU computes features sooner than it could send an image back to look them up.
        if self.frozen and images.device.type == 'cpu' and not torch.jit.is_tracing():
            return images, torch.cat([self._cached(image) for image in images.split(1)])
        if torch.is_grad_enabled() and not self.frozen:
            self.is_tuned.fill_(True)
        return images, self._grid(images)

    @torch.no_grad()
    def _cached(self, image: Tensor) -> Tensor:
        """The grid of one image ``(1, 3, H, W)``, which is the same from the cache or not."""
        is_mixed = is_cpu_autocast()
        digest = hashlib.sha256(self._weights_digest() + repr((*image.shape, is_mixed)).encode())
        digest.update(image.contiguous().numpy().data)
        if (stored := self._cache.get(digest.hexdigest())) is None:
            with fast_layers(image.device):
                grid = self._grid(image).permute(0, 2, 3, 1)
            stored = (grid.half() if is_mixed else grid).contiguous().numpy()
            self._cache.put(digest.hexdigest(), stored)
        return torch.from_numpy(stored).to(image.dtype).permute(0, 3, 1, 2)

    def _grid(self, images: Tensor) -> Tensor:
        finest, *others = self.model.forward_intermediates(
            images * self.rescale + self.shift,
            indices=self.out_indices,
            norm=True,
            intermediates_only=True,
        )
        return torch.cat([finest, *(resize(maps, finest.shape[2:], False) for maps in others)], 1)

    def _weights_digest(self) -> bytes:
        if not self._identity:
            settings = self.name, self.out_indices, sorted(self.options.items())
            digest = hashlib.sha256(repr(settings).encode())
            for tensor in self.model.state_dict().values():
                digest.update(tensor.contiguous().cpu().numpy().data)
            self._identity = digest.digest()
        return self._identity

    def _create(self, **arguments: Any) -> Any:
        import timm  # which takes a second that users of other encoders should not pay

        if not timm.is_model(self.name):
            raise InputError(f'timm has no model {self.name!r}. `timm.list_models()` names them.')
        return timm.create_model(self.name, **self.options, **arguments)

    def _load_from_state_dict(self, *args: Any) -> None:
        self._identity = b''
        super()._load_from_state_dict(*args)
