"""Evidence layers, which take the place of a head's classifier."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, cast

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from ..functional import (
    at_least_fp32,
    exp_evidence,
    in_strips,
    project,
    relu_evidence,
    subset_shares,
)

Activation = Literal['exp', 'relu']


class _EvidenceLayer(nn.Module):
    """A 1×1 convolution and an activation, with unit ``j`` starting out for class ``j mod K``."""

    def __init__(
        self, in_channels: int, num_classes: int, width: int, activation: Activation, gain: float
    ) -> None:
        super().__init__()
        if activation not in ('exp', 'relu'):
            raise ValueError(f"activation must be 'exp' or 'relu', got {activation!r}")
        self.activation = activation
        self.gain = gain
        self.units_per_class = width / num_classes
        self.conv = nn.Conv2d(in_channels, width, 1)
        with torch.no_grad():
            if activation == 'relu':
                self.conv.weight.normal_(std=0.001)
            else:
                # A class's units start alike: independent ones would average to nothing, and
                # pass a weak gradient to the decoder. The noise lets them part later.
                noise = self.conv.weight
                classifier = nn.Conv2d(in_channels, num_classes, 1).weight
                noise.copy_(self.from_classifier(classifier) + 0.3 * noise / gain)
            cast(Tensor, self.conv.bias).zero_()

    def from_classifier(self, tensor: Tensor) -> Tensor:
        """A classifier's weight or bias ``(K, ...)`` as this layer's ``(D, ...)``."""
        return tensor[torch.arange(self.conv.out_channels) % len(tensor)] / self.gain

    def forward(self, features: Tensor) -> Tensor:
        """``(B, C, h, w)`` to evidence ``(B, K, h, w)``, in fp32 under autocast too."""
        with torch.autocast(features.device.type, enabled=False):
            # Gain and offset go into the weights, which are far smaller than the maps.
            weight, bias = (self.gain * at_least_fp32(part) for part in self.conv.parameters())
            if self.activation == 'exp':
                bias = bias - math.log(self.units_per_class)
            to_classes = self._projection()

            def evidence(part: Tensor) -> Tensor:
                scores = nn.functional.conv2d(at_least_fp32(part), weight, bias)
                if self.activation == 'exp':
                    return to_classes(exp_evidence(scores, 1 / self.units_per_class))
                return to_classes(relu_evidence(scores))

            return in_strips(evidence, features, len(weight))

    def _projection(self) -> Callable[[Tensor], Tensor]:
        """From the units ``(B, D, h, w)`` to the classes."""
        raise NotImplementedError

    def mean_subset_size(self) -> Tensor:
        raise NotImplementedError


@MODELS.register_module()
class ExclusiveEvidence(_EvidenceLayer):
    """ESS: one unit of evidence for each class.

    Args:
        activation: ``'exp'``, or the published ``'relu'``.
        gain: A fixed factor on the scores.
    """

    def __init__(
        self, in_channels: int, num_classes: int, activation: Activation = 'exp', gain: float = 1.0
    ) -> None:
        super().__init__(in_channels, num_classes, num_classes, activation, gain)

    def _projection(self) -> Callable[[Tensor], Tensor]:
        return lambda units: units

    def mean_subset_size(self) -> Tensor:
        return self.conv.weight.new_ones(())


@MODELS.register_module()
class HyperEvidenceProjector(_EvidenceLayer):
    """HESS: each of D hyper-evidences is shared equally among a learnt subset of the classes.

    Args:
        width: D. By default two for each class.
        activation: ``'exp'``, or the published ``'relu'``.
        gain: A fixed factor on the scores. A class's gradient is split among its ``D / K``
            units, which the default of ``sqrt(D / K)`` makes up for.
        subset_margin: The subsets' weights start at plus or minus this.
        max_pull: Bounds their gradient (see ``functional.project``). ``None`` is as published.
        anchored: Keep the first K subsets exclusive, so that no class can lose every unit.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        width: int | None = None,
        activation: Activation = 'exp',
        gain: float | None = None,
        subset_margin: float = 1.0,
        max_pull: float | None = 1.0,
        anchored: bool = True,
    ) -> None:
        width = 2 * num_classes if width is None else width
        if width < num_classes:
            raise ValueError(f'width must be at least the {num_classes} classes, got {width}')
        if subset_margin <= 0:
            raise ValueError(f'subset_margin must be positive, got {subset_margin}')
        gain = math.sqrt(width / num_classes) if gain is None else gain
        super().__init__(in_channels, num_classes, width, activation, gain)
        self.max_pull = max_pull
        self.anchored = anchored
        exclusive = torch.eye(num_classes)[torch.arange(width) % num_classes]
        self.subset_weight = nn.Parameter(subset_margin * (2 * exclusive - 1))

    def shares(self) -> Tensor:
        """``(D, K)``. Row ``j`` is positive on the classes of subset ``j``."""
        shares = subset_shares(at_least_fp32(self.subset_weight))
        if not self.anchored:
            return shares
        num_classes = shares.shape[1]
        anchors = torch.eye(num_classes, dtype=shares.dtype, device=shares.device)
        return torch.cat([anchors, shares[num_classes:]])

    def _projection(self) -> Callable[[Tensor], Tensor]:
        shares = self.shares()
        width, classes = shares.shape
        if not self.anchored or width == classes:
            return partial(project, shares=shares, max_pull=self.max_pull)
        learnt = shares[classes:]

        def beside_anchors(units: Tensor) -> Tensor:
            anchors, others = units.split([classes, width - classes], 1)
            return anchors + project(others, learnt, self.max_pull)

        return beside_anchors

    def mean_subset_size(self) -> Tensor:
        return (self.shares() > 0).sum(1).float().mean()
