"""Trains the methods side by side on the mini sets. Run it again to continue where it stopped.

python benchmarks/methods.py --data FOLDER_WITH_BOTH_SETS
"""

import argparse
import json
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import torch
from methods_tables import draw_curves, print_tables
from mmengine.config import Config

from mmseg_hess.apis import load_config, train
from mmseg_hess.io.writing import replacing
from mmseg_hess.viz.report.measures import read_curves

SETTINGS = ('v1_camvid', 'v2_camvid', 'v2_voc', 'v1_voc')
DETAILED = 'v1_camvid'  # also gets the ablation, the long runs and the curves
PUBLISHED = load_config('_base_/published.py')
HEAD, EVIDENCE = 'model.decode_head', 'model.decode_head.evidence'


def published(*keys: str) -> dict[str, Any]:
    return {f'{EVIDENCE}.{key}': PUBLISHED.published_evidence[key] for key in keys}


UNWEIGHTED = {f'{HEAD}.sampler': None}
PUBLISHED_FILTER = {'model.pseudo_filter': PUBLISHED.published_filter}
AS_PUBLISHED = published(*PUBLISHED.published_evidence) | PUBLISHED_FILTER | UNWEIGHTED
LABELS_ONLY = {'train_dataloader.dataset.strong_views': 0}
# Each is a config of configs/mini, and its overrides.
METHODS: dict[str, tuple[str, dict]] = {
    'softmax': ('softmax', {}),
    'hess': ('hess', {}),
    'softmax+rare': ('softmax', {f'{HEAD}.sampler': dict(type='RareClassSampler')}),
    'labelled': ('softmax', LABELS_ONLY),
    'ceiling': (
        'softmax',
        LABELS_ONLY | {'train_dataloader.dataset.labeled': 'splits/all_labeled.txt'},
    ),
    'ess': ('hess', {f'{EVIDENCE}.type': 'ExclusiveEvidence'}),
    'paper': ('hess', AS_PUBLISHED | {'model.ramp_steps': PUBLISHED.published_ramp}),
    'paper-no-ramp': ('hess', AS_PUBLISHED),
    'hess-fp32': ('hess', {'bfloat16': False}),
}
PAIRED = ('softmax', 'hess', 'softmax+rare', 'hess-fp32')
# The defaults, each with one departure from the paper taken back.
ABLATIONS: dict[str, tuple[str, dict]] = {
    'relu': ('hess', published('activation', 'gain')),
    'wide': ('hess', published('width')),
    'free-subsets': ('hess', published('subset_margin', 'max_pull', 'anchored')),
    'u-only': ('hess', PUBLISHED_FILTER),
    'unweighted': ('hess', UNWEIGHTED),
}


class Run(NamedTuple):
    setting: str
    method: str
    seed: int = 0
    length: float = 1  # in schedules

    @property
    def name(self) -> str:
        return f'{self.setting}_{self.method}_seed{self.seed}_x{self.length}'


def planned(seeds: int) -> Iterator[Run]:
    """The most telling runs first."""
    for seed, setting, method in product(range(seeds), SETTINGS, PAIRED):
        yield Run(setting, method, seed)
    for method in PAIRED[:2]:
        yield Run(DETAILED, method, length=3)
    for method in ABLATIONS:
        yield Run(DETAILED, method)
    for method, setting in product([name for name in METHODS if name not in PAIRED], SETTINGS):
        yield Run(setting, method)
    for setting in SETTINGS:
        yield Run(setting, 'hess', length=0.5)


def configure(run: Run, data: Path, split: str) -> Config:
    family, overrides = (METHODS | ABLATIONS)[run.method]
    cfg = load_config(f'mini/{family}_{run.setting}', {'bfloat16': True} | overrides)
    if cfg.train_dataloader.dataset.get('strong_views') == 0:
        kept = ('data_preprocessor', 'backbone', 'decode_head', 'test_cfg')
        cfg.model = dict(type='RecipeEncoderDecoder', **{key: cfg.model[key] for key in kept})
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        loader.dataset.data_root = str(data / f'{run.setting.split("_")[1]}-mini')
    cfg.val_dataloader.dataset.ann_file = f'splits/{split}.txt'
    cfg.val_evaluator = [
        dict(type=f'{name}Metric') for name in ('ExactIoU', 'Uncertainty', 'PseudoLabel')
    ]
    steps = round(cfg.train_cfg.max_iters * run.length)
    has_curves = (run.setting, run.seed, run.length) == (DETAILED, 0, 1) and run.method in (
        *PAIRED[:2],
        'paper-no-ramp',
    )
    cfg.train_cfg.update(max_iters=steps, val_interval=steps // 5 if has_curves else steps)
    cfg.default_hooks.checkpoint.update(interval=250, max_keep_ckpts=1, save_best=None)
    cfg.randomness.seed, cfg.experiment_name = run.seed, run.name
    return cfg


def finish(run: Run, data: Path, split: str, out: Path) -> None:
    """Trains or resumes ``run``, and writes its last step's scores and its curves."""
    runner = train(configure(run, data, split), work_dir=out / run.name, resume=True)
    result = run._asdict() | dict(
        curves=read_curves(out / run.name), missed=runner.val_loop.evaluator.metrics[0].missed
    )
    with replacing(out / run.name / 'result.json') as path:
        path.write_text(json.dumps(result))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='holds voc-mini and camvid-mini')
    parser.add_argument('--split', choices=['val', 'tune'], default='val', help='choose on tune')
    parser.add_argument('--out', type=Path, default=Path('work_dirs/methods'))
    parser.add_argument('--seeds', type=int, default=3)
    parser.add_argument('--only', nargs='+', default=[''], help='parts of the names of the runs')
    parser.add_argument(
        '--jobs', type=int, default=os.cpu_count(), help='runs at once, a core each'
    )
    options = parser.parse_args()

    out = options.out / options.split
    runs = [run for run in planned(options.seeds) if any(part in run.name for part in options.only)]
    pending = [run for run in runs if not (out / run.name / 'result.json').exists()]
    with ProcessPoolExecutor(
        options.jobs, multiprocessing.get_context('spawn'), torch.set_num_threads, (1,)
    ) as pool:
        list(pool.map(partial(finish, data=options.data, split=options.split, out=out), pending))

    results = [json.loads(path.read_text()) for path in sorted(out.glob('*/result.json'))]
    print_tables(results)
    draw_curves(results, out / 'pseudo_labels.png')


if __name__ == '__main__':
    main()
