"""What a user gets from `init` and `train` with no options, beside the simple alternative.

python benchmarks/accuracy.py --data FOLDER_OF_SETS

Run it again to continue where it stopped. sets.py describes a set's folder.
"""

import argparse
import contextlib
import io
import json
import os
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from statistics import mean
from typing import NamedTuple
from unittest.mock import patch

from baseline import Baseline
from sets import PublicSet, Score, find_sets, print_table, read_mask, remembered, summary

from mmseg_hess import apis
from mmseg_hess.evaluation import UncertaintyMetric

_TIMED_IMAGES = 4


class Variant(NamedTuple):
    """What differs from the default."""

    overrides: dict | None = None  # of the config
    pool: str = 'none'  # or 'own', or 'mixed': half of it is from the other sets
    minutes: float | None = None


def softmax_head(classes: int) -> dict:
    losses = [dict(type='CrossEntropyLoss', avg_non_ignore=True), dict(type='SoftIoULoss')]
    head = dict(_delete_=True, type='PatchDetailHead', num_classes=classes, loss_decode=losses)
    return {'model.decode_head': head}


def variants(classes: int) -> dict[str, Variant]:
    """Without unlabelled images, cross-validation changes no model, so the ablations skip it."""

    def ablation(overrides: dict) -> Variant:
        return Variant(overrides | {'train_cfg.folds': 0})

    return {
        'default': Variant(pool='own'),
        'labels-only': ablation({}),
        'mixed-pool': Variant(pool='mixed'),
        'quick': Variant(minutes=0.1),
        'softmax': ablation(softmax_head(classes)),
        'no-detail': ablation({'model.decode_head.head.detail_channels': 0}),
        'no-iou-loss': ablation({'model.decode_head.loss_decode': [dict(type='DirichletCELoss')]}),
        'no-scale-trial': ablation({'train_cfg.try_scales': False}),
    }


def measure_baseline(data: PublicSet, split: str, seeds: int) -> dict:
    baseline = Baseline(data.pairs('labeled'), len(data.classes), seeds)
    scores, seconds = [Score(len(data.classes)) for _ in range(seeds)], 0.0
    for image, mask in data.pairs(split):
        truth, start = read_mask(mask), time.process_time()
        grid = baseline.encode(image)
        first = baseline.predict(grid, truth.shape, 0)
        seconds += time.process_time() - start
        for seed, score in enumerate(scores):
            score.add(baseline.predict(grid, truth.shape, seed) if seed else first, truth)
    return dict(
        seeds=[score.result() for score in scores],
        cpu_seconds=baseline.cpu_seconds,
        image_cpu_seconds=seconds / len(data.pairs(split)),
    )


def user_folders(data: PublicSet, pool: str, folder: Path) -> dict[str, Path]:
    """The set as a user has it, as arguments of ``init``."""
    images, masks = map(list, zip(*data.pairs('labeled'), strict=True))
    own = data.images('unlabeled')
    foreign = [x.images('unlabeled') for x in find_sets(data.root.parent, None) if x != data]
    pools = dict(
        none=[], own=own, mixed=own + [*filter(None, chain(*zip_longest(*foreign)))][: len(own)]
    )
    files = dict(images=images, masks=masks) | (dict(unlabeled=pools[pool]) if pools[pool] else {})
    for name, paths in files.items():
        (folder / name).mkdir()
        for path in paths:
            prefix = f'{path.parents[1].name}_' * (not path.is_relative_to(data.root))
            (folder / name / f'{prefix}{path.name}').symlink_to(path)
    return {name: folder / name for name in files}


def measure(data: PublicSet, split: str, variant: Variant, seed: int) -> dict:
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()) as said:
        folder = Path(name)
        sources = user_folders(data, variant.pool, folder)
        config = apis.init(**sources, out=folder / 'set.py', minutes=variant.minutes)
        overrides = {'randomness.seed': seed, 'log_level': 'ERROR', **(variant.overrides or {})}
        if variant.pool != 'none':
            overrides['default_hooks.checkpoint'] = dict(interval=300, max_keep_ckpts=2)
        start = time.process_time(), time.monotonic()
        runner = apis.train(config, work_dir=folder / 'run', cfg_options=overrides)
        result = dict(
            cpu_seconds=time.process_time() - start[0],
            seconds=time.monotonic() - start[1],
            notes=[*said.getvalue().splitlines(), *runner.message_hub.get_info('summary')],
        )
        model = apis.TrainedModel(runner.work_dir)
        result |= score_model(model, data, split) | time_prediction(model.path, data.images(split))
        if variant.pool != 'none':
            # Up to the step at which the pool joins, a run without it is the same run.
            if model.trials['uses_pool']:
                step = runner.train_loop.stages[0].first_pool_step
                model = finish_without_pool(config, folder / 'run' / f'iter_{step}.pth', overrides)
                result['without_pool'] = score_model(model, data, split)['mIoU']
            result['gain'] = result['mIoU'] - result.get('without_pool', result['mIoU'])
        return result


def finish_without_pool(config: Path, checkpoint: Path, overrides: dict) -> apis.TrainedModel:
    overrides = overrides | {'load_from': str(checkpoint), 'train_cfg.pool_patches': 0}
    work_dir = config.with_name('without_pool')
    apis.train(config, work_dir=work_dir, resume=True, cfg_options=overrides)
    return apis.TrainedModel(work_dir)


def score_model(model: apis.TrainedModel, data: PublicSet, split: str) -> dict:
    if list(model.metainfo['masks']['values']) != list(range(len(data.classes))):
        raise ValueError(f'The labelled masks of {data.name} do not hold exactly its classes.')
    score, errors, pairs = Score(len(data.classes)), UncertaintyMetric(), data.pairs(split)
    errors.bind(model.network)
    for image, mask in pairs:
        truth = read_mask(mask)
        sample = model.validated(model.format.read(str(image)), truth.numpy())
        score.add(sample.pred_sem_seg.data[0].cpu(), truth)
        errors.process(None, [sample.to_dict()])
    return score.result() | dict(AUROC=errors.evaluate(len(pairs))['probability/AUROC'])


def time_prediction(checkpoint: Path, images: Sequence[Path]) -> dict:
    """The CPU seconds for an image whose features are not in the cache."""
    result, (first, *others) = {}, images[:_TIMED_IMAGES]
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, MMSEG_HESS_CACHE=cache):
        model = apis.TrainedModel(checkpoint)
        for key, model.amp in dict(image_cpu_seconds=False, amp_cpu_seconds=True).items():
            model.predict(first)
            start = time.process_time()
            for image in others:
                model.predict(image)
            result[key] = (time.process_time() - start) / len(others)
    return result


def print_tables(sets: Sequence[PublicSet], out: Path) -> None:
    baselines = [json.loads((out / x.name / 'baseline.json').read_text()) for x in sets]
    runs = {
        name: [
            [json.loads(path.read_text()) for path in sorted((out / x.name).glob(f'{name}_*.json'))]
            for x in sets
        ]
        for name in variants(0)
    }
    runs = dict(baseline=[[*x['seeds'], x] for x in baselines]) | runs
    names = [x.name for x in sets]

    def row(name: str, key: str, form: str) -> list[str]:
        values = [[run[key] for run in seeds if key in run] for seeds in runs[name]]
        overall = f'{mean(map(mean, values)):{form}}' if all(values) else ''
        return [name, *(summary(x, form) for x in values), overall]

    forms = dict(
        mIoU='.1f', gain='+.1f', AUROC='.3f', image_cpu_seconds='.2f', amp_cpu_seconds='.2f'
    )
    for key, form in forms.items():
        rows = [row(name, key, form) for name in runs]
        print_table([key, *names, 'mean'], [cells for cells in rows if any(cells[1:])])
    firsts = {name: [x[0] if x else {} for x in by_set] for name, by_set in runs.items()}
    print_table(
        ['CPU seconds, first seed', *names],
        [
            [name, *(f'{x["cpu_seconds"]:.0f}' if x else '' for x in results)]
            for name, results in (firsts | dict(baseline=baselines)).items()
            if any(results)
        ],
    )
    for data, theirs, ours in zip(sets, baselines, runs['default'], strict=True):
        for seed, (other, own) in enumerate(zip(theirs['seeds'], ours, strict=False)):
            for name, found, kept in zip(data.classes, other['IoU'], own['IoU'], strict=True):
                if found >= 1 > kept:
                    print(f'{data.name}, seed {seed}: {name} falls from {found:.1f} to {kept:.1f}')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='holds a folder for each set')
    parser.add_argument('--sets', nargs='+', help='by default all')
    parser.add_argument('--split', choices=['val', 'tune'], default='val', help='choose on tune')
    parser.add_argument('--variants', nargs='*', choices=variants(0), default=['default'])
    parser.add_argument('--seeds', type=int, default=3)
    parser.add_argument('--out', type=Path, default=Path('work_dirs/accuracy'))
    parser.add_argument(
        '--cache', type=Path, help='keeps features between calls; by default it starts empty'
    )
    options = parser.parse_args()

    sets, out = find_sets(options.data, options.sets), options.out / options.split
    for data in sets:
        folder = out / data.name
        folder.mkdir(parents=True, exist_ok=True)
        remembered(
            folder / 'baseline.json', partial(measure_baseline, data, options.split, options.seeds)
        )
        # Only a set's first run finds the cache empty, so only its time is that of a first use.
        with tempfile.TemporaryDirectory() as cache:
            os.environ['MMSEG_HESS_CACHE'] = str(options.cache or cache)
            for name in options.variants:
                variant = variants(len(data.classes))[name]
                for seed in range(options.seeds):
                    run = partial(measure, data, options.split, variant, seed)
                    remembered(folder / f'{name}_{seed}.json', run)
    print_tables(sets, out)


if __name__ == '__main__':
    main()
