"""Which labelled and unlabelled images make up each step."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from mmengine.dist import get_dist_info, get_world_size, sync_random_seed
from mmseg.registry import DATA_SAMPLERS
from torch.utils.data import BatchSampler, Sampler

from ..errors import InputError


class Draw(NamedTuple):
    """An index into a ``SemiDataset``."""

    labeled: int
    unlabeled: int
    seed: tuple[int, int]  # of this sample's augmentation


@DATA_SAMPLERS.register_module()
class TwoSourceSampler(Sampler):
    """An endless stream of (labelled, unlabelled) pairs, each list reshuffled as it runs out.

    A pair and its augmentation depend only on the seed and the position in the stream. Ranks
    take positions in turn, so a total batch holds the same samples for any number of them.
    """

    def __init__(self, dataset: Any, seed: int | None = None) -> None:
        if not hasattr(dataset, 'unlabeled'):
            raise TypeError(f'TwoSourceSampler needs a SemiDataset, got {type(dataset).__name__}')
        self.sizes = (len(dataset.labeled), len(dataset.unlabeled or dataset.labeled))
        self.seed = sync_random_seed() if seed is None else seed
        self.rank, self.world_size = get_dist_info()
        self.skipped = 0

    def skip(self, num_samples: int) -> None:
        """Starts after this rank's first ``num_samples``: the step times its batch size."""
        self.skipped = num_samples

    def __iter__(self) -> Iterator[Draw]:
        start = self.skipped * self.world_size + self.rank
        for position, labeled, unlabeled in zip(
            itertools.count(start, self.world_size),
            self._indices(0, start),
            self._indices(1, start),
            strict=True,
        ):
            yield Draw(labeled, unlabeled, (self.seed, position))

    def _indices(self, source: int, start: int) -> Iterator[int]:
        size, shuffled = self.sizes[source], None
        for position in itertools.count(start, self.world_size):
            epoch, offset = divmod(position, size)
            if epoch != shuffled:
                order = np.random.default_rng([self.seed, source, epoch]).permutation(size)
                shuffled = epoch
            yield int(order[offset])

    def __len__(self) -> int:
        return max(self.sizes)


@DATA_SAMPLERS.register_module(name='SharedBatchSampler')
def shared_batch_sampler(
    sampler: Sampler, batch_size: int | None, total_batch_size: int
) -> BatchSampler:
    """Gives each process its share of ``total_batch_size``, unless ``batch_size`` is set."""
    if batch_size is None:
        processes = get_world_size()
        batch_size, left_over = divmod(total_batch_size, processes)
        if left_over:
            raise InputError(
                f'total_batch_size={total_batch_size} cannot be split among {processes} processes.'
            )
    if batch_size < 2:
        raise InputError(
            f'Each process needs a batch of at least 2, but gets {batch_size}: CutMix and '
            f'BatchNorm need a second image. Use fewer processes or a larger batch.'
        )
    return BatchSampler(sampler, batch_size, drop_last=False)
