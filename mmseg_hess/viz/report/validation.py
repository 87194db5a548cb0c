"""Giving held-out images to the validation step and the metrics, and keeping the worst."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from mmengine.evaluator import Evaluator
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from tqdm import tqdm

from ...evaluation import PseudoLabelMetric, UncertaintyMetric
from ...evaluation.disagreement import Disagreement
from ...evaluation.pseudo_labels import default_filter
from ...evaluation.scores import Scores
from ...evaluation.streaming import Sums
from ...inference.held_out import HeldOut
from ...inference.trained import TrainedModel
from ...models.segmentors.results import thinned
from ..samples import panels

_PICTURED, _SIDE = 6, 256
_SAMPLED_PIXELS, _SAMPLED_VALUES = 2**21, 2**26  # of an image, for all but the exact scores


class Counts(NamedTuple):
    """For each image and class, ``(N, K)``."""

    intersections: np.ndarray
    unions: np.ndarray


class Gallery:
    """Keeps the pictures of the images with the highest values."""

    def __init__(self) -> None:
        self.top: list[tuple[float, str, np.ndarray]] = []

    def offer(self, value: float, image: str, draw: Callable[[], np.ndarray]) -> None:
        if len(self.top) < _PICTURED or value > self.top[-1][0]:
            self.top = sorted([*self.top, (value, image, draw())], key=lambda x: -x[0])[:_PICTURED]


class Details(NamedTuple):
    scores: Scores
    sums: Sums  # of UncertaintyMetric and PseudoLabelMetric
    worst: Gallery  # by the share of wrong pixels
    disagreements: dict[str, Disagreement]  # by image
    doubted: Gallery  # by their strength


def validate(
    model: TrainedModel,
    images: Sequence[HeldOut],
    folds: Mapping[str, int],
    name: str,
    further: Sequence[HeldOut] = (),
) -> tuple[Counts, Details | None]:
    """An image whose digest is in ``folds`` is given to that fold's model.

    Args:
        further: Images that are not scored, but whose labels are checked too.
    """
    if model.trials.get('tunes'):
        if any(held.digest in folds for held in images):
            return _remembered(model, images, name), None
        further = [held for held in further if held.digest not in folds]
    elif any(held.digest in folds for held in images):
        # The final model is stronger than a fold's, and would flatter an earlier round.
        count = len(model.trials['heads'])
        folds = {held.digest: index % count for index, held in enumerate(images)} | dict(folds)
    fold_model, network = cache(model.of_fold), model.network
    metrics = [UncertaintyMetric(), PseudoLabelMetric(_own_filter(model))]
    for metric in metrics:
        metric.bind(network)
    evaluator = Evaluator(metrics)
    details = Details(Scores(model.metainfo['classes']), {}, Gallery(), {}, Gallery())
    for index, held in enumerate(tqdm([*images, *further], name, disable=None, unit='image')):
        image = model.format.read(held.image)
        unbiased = fold_model(folds[held.digest]) if held.digest in folds else model
        whole = unbiased.validated(image, held.truth(image.shape[:2], network.num_classes))
        sample = thinned(whole, min(_SAMPLED_PIXELS, _SAMPLED_VALUES // network.num_classes))
        draw = cache(partial(_picture, model, image, sample))
        found = details.disagreements[held.image] = Disagreement.of(sample, network.output_kind)
        details.doubted.offer(found.strength, held.image, draw)
        if index < len(images):
            evaluator.process([sample])
            error_rate = details.scores.add(whole.pred_sem_seg.data[0], whole.gt_sem_seg.data[0])
            details.worst.offer(error_rate, held.image, draw)
    details.sums.update({k: x.cpu() for metric in metrics for k, x in metric.totals().items()})
    return Counts(*details.scores.counts), details


def _picture(model: TrainedModel, image: np.ndarray, sample: SegDataSample) -> np.ndarray:
    """The image, its truth, the prediction and the uncertainty, side by side."""
    kind, palette = model.network.output_kind, model.metainfo['palette']
    return np.hstack(panels(image, sample, kind, palette, _SIDE))


def _remembered(model: TrainedModel, images: Sequence[HeldOut], name: str) -> Counts:
    """The folds' fine-tuned encoders are not kept, but what they scored is."""
    digests = (row[2] for row in model.trials['images'])
    stored = dict(zip(digests, np.stack(model.trials['counts'], 1), strict=True))
    rows = [stored[held.digest] for held in images if held.digest in stored]
    if others := [held for held in images if held.digest not in stored]:
        rows += list(np.stack(validate(model, others, {}, name)[0], 1))
    return Counts(*np.stack(rows, 1))


def _own_filter(model: TrainedModel) -> dict | None:
    """None, and so the default filter, if the run's is a user's own that is not imported here."""
    config = dict(model.cfg.model.get('pseudo_filter') or {})
    config.setdefault('type', default_filter(model.network.output_kind))
    return config if config['type'] in MODELS else None
