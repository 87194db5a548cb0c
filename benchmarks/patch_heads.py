"""Softmax and evidential classifiers of frozen patch features, which train in seconds."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from sets import PublicSet
from torch import Tensor, nn

from mmseg_hess.apis import load_config
from mmseg_hess.datasets import ListDataset
from mmseg_hess.engine.patches.views import Source, encode
from mmseg_hess.functional import dirichlet_cross_entropy
from mmseg_hess.functional.precision import fast_autocast
from mmseg_hess.models.heads import Evidence, Logits

_HIDDEN, _BATCH, _MASKS = 256, 512, 32


class Patches(NamedTuple):
    features: Tensor  # (N, C), standardised by the labelled patches
    counts: Tensor  # (N, K): each class's pixels
    images: Tensor  # (N,)


def encode_set(data: PublicSet, pool_size: int) -> dict[str, Patches]:
    """Each list's patches, as the default preset sees whole images. The pool lacks ``tune``."""
    cfg, classes = load_config('presets/patch'), len(data.classes)
    cfg.model.decode_head.head.num_classes = classes
    model = MODELS.build(cfg.model)
    model.backbone.load_encoder(True)
    tuned, pool = set(data.images('tune')), data.images('unlabeled')
    order = np.random.default_rng(0).permutation(len(pool)).tolist()
    parts = {}
    for split in ('labeled', 'tune', 'val', 'unlabeled'):
        is_pool, metainfo = split == 'unlabeled', dict(classes=data.classes)
        dataset = ListDataset(
            f'splits/{split}.txt', str(data.root), metainfo, not is_pool, cfg.test_pipeline
        )
        chosen = [x for x in order if pool[x] not in tuned][:pool_size]
        indices = chosen if is_pool else range(len(dataset))
        sources = [Source(index, split == 'labeled') for index in indices]
        table = encode(model, dataset, sources, lambda items, _: items)
        counts = torch.stack([(table.labels == x).flatten(1).sum(1) for x in range(classes)], 1)
        features = table.features[:, : model.backbone.width]
        parts[split] = Patches(features, counts.float(), torch.from_numpy(table.images))
    spread, mean = torch.std_mean(parts['labeled'].features.float(), 0)
    return {
        split: x._replace(features=((x.features - mean) / spread).to(x.features.dtype))
        for split, x in parts.items()
    }


class PatchHead(nn.Module):
    """An MLP that ends in the evidence layer of the config ``last``, or else in a classifier."""

    def __init__(self, width: int, classes: int, last: dict) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, _HIDDEN)
        self.kind, self.gain = (Evidence(), 1) if 'type' in last else (Logits(), last['gain'])
        self.last = nn.Conv2d(_HIDDEN, classes, 1)
        if self.kind.is_evidential:
            self.last = MODELS.build(dict(last, in_channels=_HIDDEN, num_classes=classes))

    def forward(self, features: Tensor, perturbed: bool = False) -> Tensor:
        """``(N, C)`` to ``(1, K, N, 1)``. The perturbation drops half of the channels."""
        if perturbed:
            masks = F.dropout(features.new_ones(_MASKS, features.shape[1]))
            features = (features.unflatten(0, (-1, _MASKS)) * masks).flatten(0, 1)
        with fast_autocast(features.device):
            hidden = self.hidden(features).relu()
        return self.gain * self.last(hidden.float().T[None, :, :, None])

    @torch.no_grad()
    def outputs(self, features: Tensor) -> Tensor:
        return torch.cat([self(part) for part in features.split(2**13)], 2)

    def losses(self, output: Tensor, labels: Tensor) -> Tensor:
        """``(1, K, N, 1)`` and ``(N,)`` to ``(N,)``."""
        if self.kind.is_evidential:
            return dirichlet_cross_entropy(output, labels[None, :, None]).flatten()
        return F.cross_entropy(output, labels[None, :, None], reduction='none').flatten()


class Teaching(NamedTuple):
    pool: Tensor  # (N, C)
    pseudo_filter: nn.Module
    teacher: PatchHead | None  # without one, the head teaches itself, as in UniMatch V1
    ramp_steps: int = 1  # over which the pseudo-labels' weight rises

    def labels(self, student: PatchHead, features: Tensor) -> tuple[Tensor, Tensor]:
        """``(N, C)`` to each patch's class, and whether it is accepted."""
        output = (self.teacher or student).outputs(features)
        return output.max(1).indices.flatten(), self.pseudo_filter(output).flatten()


def fitted(
    labeled: Patches, last: dict, steps: int, seed: int, teaching: Teaching | None = None
) -> PatchHead:
    """Every head gets the same patches, with rare classes drawn more often, and the same rate."""
    torch.manual_seed(seed)
    chances = labeled.counts * labeled.counts.sum(0).clamp(min=1) ** -0.25
    draws = chances.flatten().multinomial(steps * _BATCH, True).view(steps, _BATCH)
    classes = chances.shape[1]
    head = PatchHead(labeled.features.shape[1], classes, last)
    optimizer = torch.optim.AdamW(head.parameters(), 2e-3, weight_decay=0.05, fused=True)
    decay = torch.optim.lr_scheduler.PolynomialLR(optimizer, steps, 0.9)
    fixed = teaching and teaching.teacher and teaching.labels(head, teaching.pool)
    for step, drawn in enumerate(draws):
        features, labels = labeled.features[drawn // classes], drawn % classes
        weights = torch.ones(_BATCH)
        if teaching:
            rows = torch.randint(len(teaching.pool), (_BATCH,))
            unlabeled = teaching.pool[rows]
            taught, kept = [x[rows] for x in fixed] if fixed else teaching.labels(head, unlabeled)
            ramped = kept * min((step + 1) / teaching.ramp_steps, 1.0)
            parts = zip((features, labels, weights), (unlabeled, taught, ramped), strict=True)
            features, labels, weights = map(torch.cat, parts)
        (head.losses(head(features, True), labels) @ weights / _BATCH).backward()
        optimizer.step()
        optimizer.zero_grad()
        decay.step()
    return head
