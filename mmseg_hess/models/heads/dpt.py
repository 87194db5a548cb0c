"""UniMatch V2's decoder."""

from collections.abc import Sequence
from typing import Any

from mmseg.registry import MODELS
from torch import Tensor, nn

from ...functional import resize
from .base import UniMatchHead


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, padding=1),
        )

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


@MODELS.register_module()
class UniMatchDPTHead(UniMatchHead):
    """DPT with biases and no normalisation, fusing at each level's exact size.

    MMSeg's ``DPTHead`` has other layers, a class token and twice the output size.

    Args:
        in_channels: The encoder's width.
        channels: The width of the fusion.
        level_channels: The widths of the levels at 4, 2, 1 and ½ times the patch grid.
    """

    def __init__(
        self,
        in_channels: int,
        channels: int = 64,
        level_channels: Sequence[int] = (48, 96, 192, 384),
        **kwargs: Any,
    ) -> None:
        super().__init__([in_channels] * 4, channels, **kwargs)
        finest, fine, _, coarse = level_channels
        rescalers = (
            nn.ConvTranspose2d(finest, finest, 4, stride=4),
            nn.ConvTranspose2d(fine, fine, 2, stride=2),
            nn.Identity(),
            nn.Conv2d(coarse, coarse, 3, stride=2, padding=1),
        )
        self.levels = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(in_channels, width, 1),
                rescaler,
                nn.Conv2d(width, channels, 3, padding=1, bias=False),
            )
            for width, rescaler in zip(level_channels, rescalers, strict=True)
        )
        self.skips = nn.ModuleList(_Residual(channels) for _ in range(3))
        self.refiners = nn.ModuleList(
            nn.Sequential(_Residual(channels), nn.Conv2d(channels, channels, 1)) for _ in range(4)
        )
        self.output = nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU(True))

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        """Four ``(B, C, h, w)`` to ``(B, K, 8h, 8w)``."""
        features = self._transform_inputs(inputs)
        levels = [level(feature) for level, feature in zip(self.levels, features, strict=True)]
        # A refiner's 1×1 convolution commutes with the resize, so it runs at the smaller size.
        path = self.refiners[3](levels[3])
        for index in (2, 1, 0):
            path = resize(path, levels[index].shape[2:], self.align_corners)
            path = self.refiners[index](path + self.skips[index](levels[index]))
        path = resize(path, [2 * side for side in path.shape[2:]], self.align_corners)
        return self.cls_seg(self.output(path))
