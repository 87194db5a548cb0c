"""A metric that keeps running sums instead of a result for each image."""

from collections.abc import Sequence
from typing import Any

from mmengine.dist import all_reduce, get_dist_info
from mmengine.evaluator import BaseMetric
from torch import Tensor, nn

from ..models import EvidentialDecodeHead

Sums = dict[str, Tensor]


class StreamingMetric(BaseMetric):
    """Its memory does not grow with the data set, and ranks add up their sums at the end.

    Args:
        evidential: Whether ``seg_logits`` hold evidence. ``HessRunner`` fills this in.
    """

    _totals: Sums
    _latest: Sums

    def __init__(
        self, evidential: bool | None = None, ignore_index: int = 255, prefix: str | None = None
    ) -> None:
        super().__init__(prefix=prefix)
        self.evidential = evidential
        self.ignore_index = ignore_index
        self._reset()

    def bind(self, model: nn.Module) -> None:
        """Takes from the model what the config left open."""
        if self.evidential is None:
            self.evidential = isinstance(model.decode_head, EvidentialDecodeHead)

    def sums_of(self, output: Tensor, label: Tensor, counted: Tensor) -> Sums:
        """One image's float64 sums, from output ``(K, H, W)`` and two ``(H, W)`` maps."""
        raise NotImplementedError

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        if self.evidential is None:
            raise ValueError(
                f'{type(self).__name__} cannot tell evidence from logits: '
                f'set evidential=True or False, or run it with mmseg-hess.'
            )
        for sample in data_samples:
            output = sample['seg_logits']['data'].float()
            label = sample['gt_sem_seg']['data'][0].to(output.device)
            self._add_latest()
            self._latest = self.sums_of(output, label, label != self.ignore_index)
            self._seen += 1

    def evaluate(self, size: int) -> dict[str, float]:
        rank, world_size = get_dist_info()
        # To even out the ranks, the sampler may have repeated an image as this rank's last.
        if (self._seen - 1) * world_size + rank >= size:
            self._latest = {name: 0 * value for name, value in self._latest.items()}
        self._add_latest()
        for value in self._totals.values():
            all_reduce(value)
        metrics = self.compute_metrics({name: value.cpu() for name, value in self._totals.items()})
        self._reset()
        return {f'{self.prefix}/{name}': value for name, value in metrics.items()}

    def _add_latest(self) -> None:
        for name, value in self._latest.items():
            self._totals[name] = self._totals.get(name, 0) + value

    def _reset(self) -> None:
        self._totals, self._latest = {}, {}
        self._seen = 0
