"""The paper's experiments on frozen features, where schedules can run until the curves are flat.

python benchmarks/paper.py --data FOLDER_OF_SETS --sets voc-mini camvid-mini

Run it again to continue where it stopped. sets.py describes a set's folder.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np
import torch
from mmengine.registry import init_default_scope
from patch_heads import Patches, PatchHead, Teaching, encode_set, fitted
from sets import PublicSet, find_sets, print_table, remembered, summary

from mmseg_hess.apis import load_config
from mmseg_hess.evaluation.intervals import mean_iou
from mmseg_hess.evaluation.iou import areas
from mmseg_hess.models import SoftmaxFilter, UncertaintyFilter

STEPS, POOL = 3000, 320
_PAPER = load_config('_base_/published.py')
PUBLISHED = dict(_PAPER.published_evidence)
# Each head's last layer, and the scales of its output among which `tune.txt` chooses.
HEADS: dict[str, tuple[dict, tuple[float, ...]]] = {
    'softmax': ({}, (0.25, 1, 4)),
    'ESS': (dict(type='ExclusiveEvidence', activation='relu'), (2, 8, 32)),
    'HESS': (PUBLISHED, (1 / 32, 0.125, 0.5, 2, 8)),
    'HESS, subsets fixed': (PUBLISHED | dict(subset_margin=100.0), ()),
    'hess/': (dict(type='HyperEvidenceProjector'), (2**0.5,)),
}
SCANS = dict(softmax=(0.85, 0.9, 0.98, 0.99), HESS=(0.1, 0.2, 0.3, 0.4))


class Run(NamedTuple):
    head: str
    gain: float
    teacher: str = 'none'  # or 'fixed', 'self', or 'ramp': itself, with `paper/`'s rising weight
    threshold: float | None = None  # by default the paper's
    steps: int = STEPS

    def __str__(self) -> str:
        threshold = f', threshold {self.threshold}' * bool(self.threshold)
        return f'{self.head}, gain {self.gain:.3g}, teacher {self.teacher}{threshold}, {self.steps}'

    @property
    def pseudo_filter(self) -> torch.nn.Module:
        if self.head == 'softmax':
            return SoftmaxFilter(self.threshold or 0.95)
        return UncertaintyFilter(self.threshold or 0.25, 0.95 if self.head == 'hess/' else 0)


class Trial:
    """The runs on one set."""

    def __init__(self, data: PublicSet, out: Path) -> None:
        self.data, self.out = data, out / data.name
        self.out.mkdir(parents=True, exist_ok=True)
        self.trained = cache(self._trained)

    @cached_property
    def parts(self) -> dict[str, Patches]:
        return encode_set(self.data, POOL)

    def result(self, run: Run, seed: int) -> dict:
        path = self.out / f'{run}, seed {seed}.json'.replace('/', '-ours')
        return remembered(path, partial(self._measure, run, seed))

    def _trained(self, run: Run, seed: int) -> PatchHead:
        teaching = None
        if run.teacher != 'none':
            teacher = self.trained(Run(*run[:2]), seed) if run.teacher == 'fixed' else None
            ramp = _PAPER.published_ramp if run.teacher == 'ramp' else 1
            teaching = Teaching(self.parts['unlabeled'].features, run.pseudo_filter, teacher, ramp)
        last = HEADS[run.head][0] | dict(gain=run.gain)
        return fitted(self.parts['labeled'], last, run.steps, seed, teaching)

    def _measure(self, run: Run, seed: int) -> dict:
        head, val = self.trained(run, seed), self.parts['val']
        output = head.outputs(val.features)
        measure = 'evidence' if head.kind.is_evidential else 'probability'
        predicted, uncertainty = (x.flatten() for x in head.kind.classify(output, measure))
        pixels, right = val.counts.sum(1), val.counts.gather(1, predicted[:, None])[:, 0]
        accepted = run.pseudo_filter(output).flatten()
        if run.teacher == 'fixed':  # what taught this head
            taught = self.trained(Run(*run[:2]), seed).outputs(val.features)
            accepted = run.pseudo_filter(taught).flatten()
        confidence = 1 - uncertainty
        return dict(
            tune=_score(head, self.parts['tune']),
            val=_score(head, val),
            accepted=float(pixels[accepted].sum() / pixels.sum()),
            by_image=_correlation(confidence, right, pixels, val.images),
            by_level=_correlation(confidence, right, pixels, (15 * confidence).long()),
            subsets=self._collective_subsets(head),
        )

    def _collective_subsets(self, head: PatchHead) -> list[str]:
        shares = head.last.shares() if hasattr(head.last, 'shares') else []
        members = [np.array(self.data.classes)[row.detach().numpy() > 0] for row in shares]
        return [' + '.join(names) for names in members if len(names) > 1]


def _score(head: PatchHead, patches: Patches) -> float:
    predicted, classes = head.outputs(patches.features).argmax(1).flatten(), patches.counts.shape[1]
    confusion = torch.zeros(classes, classes).index_add(0, predicted, patches.counts)
    return float(mean_iou(*areas(confusion)[:2]))


def _correlation(
    confidence: torch.Tensor, right: torch.Tensor, pixels: torch.Tensor, groups: torch.Tensor
) -> float:
    """Pearson's, between the groups' mean confidence and their accuracy."""
    *sums, total = (groups.bincount(x.double()) for x in (confidence * pixels, right, pixels))
    return float(torch.stack([(x / total)[total > 0] for x in sums]).corrcoef()[0, 1])


def planned(trials: list[Trial]) -> Iterator[Run]:
    """First each head's gains, and then the experiments with the gain that is best on ``tune``."""
    gains = {}
    for head, (_, choices) in HEADS.items():
        runs = [Run(head, gain) for gain in choices]
        yield from runs
        scores = {run.gain: mean(x.result(run, 0)['tune'] for x in trials) for run in runs}
        gains[head] = max(scores, key=scores.__getitem__) if scores else gains['HESS']
    yield from (Run(head, gain, 'fixed') for head, gain in gains.items())
    for head in SCANS:
        yield Run(head, gains[head], steps=2 * STEPS)
        yield from (Run(head, gains[head], teacher) for teacher in ('self', 'ramp'))
        yield from (Run(head, gains[head], 'fixed', threshold) for threshold in SCANS[head])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='holds a folder for each set')
    parser.add_argument('--sets', nargs='+', default=['voc-mini', 'camvid-mini'])
    parser.add_argument('--seeds', type=int, default=2)
    parser.add_argument('--out', type=Path, default=Path('work_dirs/paper'))
    options = parser.parse_args()

    init_default_scope('mmseg')
    trials = [Trial(data, options.out) for data in find_sets(options.data, options.sets)]
    results: dict[Run, dict[Trial, list[dict]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(options.seeds):
        for run in planned(trials):
            for trial in trials:
                results[run][trial].append(trial.result(run, seed))

    columns = dict(tune='.1f', val='.1f', accepted='.2f', by_image='.2f', by_level='.2f')
    for trial in trials:
        rows = []
        for run, by_trial in results.items():
            seeds = by_trial[trial]
            subsets = Counter(name for x in seeds for name in x['subsets'])
            cells = [summary([x[key] for x in seeds], form) for key, form in columns.items()]
            commonest = '; '.join(name for name, _ in subsets.most_common(2))
            rows.append([str(run), *cells, f'{subsets.total() / len(seeds):.0f}', commonest])
        print_table([trial.data.name, *columns, 'collective subsets', 'such as'], rows)


if __name__ == '__main__':
    main()
