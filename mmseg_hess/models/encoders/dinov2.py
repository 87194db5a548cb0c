"""mmpretrain's vision transformer, read out as UniMatch V2 reads DINOv2."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor

from ...functional import nearest_multiple, resize
from ...functional.attention import attention
from ...functional.linear import FastLinear
from .hugging_face import with_release_keys
from .weights import PretrainedEncoder, load_pretrained

PATCH_SIZE = 14
_PRETRAINED_GRID = 37
_POSITION_OFFSET = 0.1
RENAMES = (
    (r'^blocks\.', 'layers.'),
    (r'^patch_embed\.proj\.', 'patch_embed.projection.'),
    (r'^norm\.', 'ln1.'),
    (r'\.norm([12])\.', r'.ln\1.'),
    (r'\.ls1\.gamma', '.attn.gamma1.weight'),
    (r'\.ls2\.gamma', '.ffn.gamma2.weight'),
    (r'\.mlp\.fc1\.', '.ffn.layers.0.0.'),
    (r'\.mlp\.fc2\.', '.ffn.layers.1.'),
)


@MODELS.register_module()
class DINOv2(PretrainedEncoder):
    """A DINOv2 encoder whose every output goes through the final LayerNorm.

    Args:
        arch: ``'dinov2-small'``, ``'base'``, ``'large'``, or mmpretrain's dictionary of sizes.
        out_indices: The blocks to read.
        pretrained: A Hugging Face name or a file, with the keys of timm, of transformers or of
            the DINOv2 release. ``None`` starts from random weights.
        frozen: Train none of its weights.
    """

    def __init__(
        self,
        arch: str | dict = 'dinov2-small',
        out_indices: Sequence[int] = (2, 5, 8, 11),
        pretrained: str | None = None,
        frozen: bool = False,
    ) -> None:
        # Takes seconds to import, which users of other encoders should not pay.
        from mmpretrain.models import VisionTransformer

        super().__init__()
        self.vit = VisionTransformer(
            arch,
            img_size=_PRETRAINED_GRID * PATCH_SIZE,
            patch_size=PATCH_SIZE,
            layer_scale_init_value=1.0,
        )
        self.vit.requires_grad_(not frozen)
        FastLinear.replace_in(self.vit)
        for block in self.vit.layers:
            block.attn.scaled_dot_product_attention = attention
        for module in self.vit.modules():
            if hasattr(module, 'drop_prob'):  # a NumPy scalar, at which a compiled graph breaks
                module.drop_prob = float(module.drop_prob)
        if not set(out_indices) <= set(range(self.vit.num_layers)):
            raise ValueError(
                f'out_indices must name blocks 0 to {self.vit.num_layers - 1}, got {out_indices}'
            )
        self.out_indices = out_indices
        self.pretrained = pretrained

    def load_encoder(self, source: str) -> None:
        load_pretrained(self.vit, source, RENAMES, convert=with_release_keys)

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """``(B, 3, H, W)`` to one ``(B, C, H / 14, W / 14)`` for each of ``out_indices``.

        Other sizes are first resized to the nearest multiple of 14.
        """
        size = nearest_multiple(images.shape[-2:], PATCH_SIZE)
        rows, columns = (side // PATCH_SIZE for side in size)
        images = resize(images, size, align_corners=True)
        patches = self.vit.patch_embed.projection(images).flatten(2).transpose(1, 2)
        class_token = self.vit.cls_token + self.vit.pos_embed[:, :1]
        tokens = torch.cat(
            [class_token.expand(images.shape[0], -1, -1), patches + self._positions(rows, columns)],
            1,
        )
        features = []
        for index, block in enumerate(self.vit.layers):
            tokens = block(tokens)
            if index in self.out_indices:
                grid = self.vit.ln1(tokens[:, 1:]).reshape(-1, rows, columns, tokens.shape[2])
                features.append(grid.permute(0, 3, 1, 2))
        return tuple(features)

    def _positions(self, rows: int, columns: int) -> Tensor:
        """``(1, rows * columns, C)``, resized with the offset that DINOv2 was trained under."""
        table = self.vit.pos_embed[:, 1:].reshape(1, _PRETRAINED_GRID, _PRETRAINED_GRID, -1)
        # Sampling equals a bicubic resize, whose fractional scale an exported graph cannot vary.
        down, across = (torch.arange(side, device=table.device) + 0.5 for side in (rows, columns))
        is_native = ((down[-1] == _PRETRAINED_GRID - 0.5) & (across[-1] == down[-1])).float()
        offset = _POSITION_OFFSET * (1 - is_native)
        down, across = (
            2 * centres / (centres[-1] + 0.5 + offset) - 1 for centres in (down, across)
        )
        sample = _sampled_by_axis if torch.are_deterministic_algorithms_enabled() else _sampled
        return sample(table.permute(0, 3, 1, 2), down, across).flatten(2).transpose(1, 2)


def _sampled(grid: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """``(1, C, h, w)`` at the places ``(H,)`` and ``(W,)`` from -1 to 1, to ``(1, C, H, W)``."""
    points = torch.stack(torch.broadcast_tensors(across[None], down[:, None]), -1)[None]
    return F.grid_sample(grid, points.to(grid), 'bicubic', 'border', align_corners=False)


def _sampled_by_axis(grid: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """The same as two matrix products, whose gradient is deterministic on a GPU too."""
    identity = torch.eye(_PRETRAINED_GRID, dtype=grid.dtype, device=grid.device)[None, :, :, None]
    rows, columns = (_sampled(identity, x, x.new_zeros(1))[0, :, :, 0] for x in (down, across))
    with torch.autocast(grid.device.type, enabled=False):
        return rows.T @ grid @ columns
