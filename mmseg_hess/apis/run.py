"""Training and testing, with the options of MMSeg's tools."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmengine.runner import Runner
from mmseg.registry import RUNNERS

from ..datasets.id_lists import Layout, read_entries
from ..datasets.stock import data_infos, leaves, listing, step_name
from ..engine.checkpoints import best_or_newest, newest, read_checkpoint
from ..engine.config import default_work_dir, load_config
from ..engine.devices import chosen_device
from ..engine.failures import blaming
from ..engine.locking import FolderLock
from ..engine.optim import mixed_precision
from ..engine.patches import Estimate, trials_of
from ..engine.patches.small import small_config
from ..errors import InputError
from ..models.heads import output_kind
from ..models.heads.contract import head_class


def train(
    config: str | Path | Config,
    *,
    work_dir: str | Path | None = None,
    resume: bool = False,
    small: bool = False,
    amp: bool = False,
    device: str | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    launcher: str = 'none',
) -> Runner:
    """Trains to the end, and returns the runner.

    Args:
        resume: Continue from the last checkpoint in the work folder.
        small: Then let the model teach a small one, in the work folder's ``small``. Its runner
            is the one returned.
        amp: Mixed precision: the type that is fastest on the device.
        device: Such as ``'cpu'`` or ``'cuda:1'``; by default a GPU if there is one.
    """
    cfg = _prepare(config, cfg_options, work_dir, device, launcher)
    student = small_config(cfg) if small else None
    runner = _train(cfg, resume, amp, (cfg_options or {}).get('load_from'))
    return runner if student is None else _train(student, resume, amp, None)


def _train(cfg: Config, resume: bool, amp: bool, named: str | None) -> Runner:
    """``named`` is the checkpoint that the caller gave as ``load_from``."""
    if resume:
        # MMEngine would resume from `load_from`, which may be only where the run begins.
        is_own = named and Path(named).resolve().parent == Path(cfg.work_dir).resolve()
        if newest(cfg.work_dir) and not is_own:
            cfg.load_from = None
        cfg.resume = bool(named) or not cfg.get('load_from')
    _require_free_folder(cfg)
    if amp:
        use_mixed_precision(cfg)
    runner = build_runner(cfg)
    with getattr(runner, 'folder_lock', FolderLock(cfg.work_dir)).held():
        _require_free_folder(cfg)  # another run may have ended there in the meantime
        runner.train()
    return runner


def evaluate(
    config: str | Path | Config,
    checkpoint: str | Path,
    *,
    work_dir: str | Path | None = None,
    out: str | Path | None = None,
    show: bool = False,
    show_dir: str | Path | None = None,
    wait_time: float = 2.0,
    tta: bool = False,
    uncertainty: bool = False,
    device: str | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    launcher: str = 'none',
) -> dict[str, float]:
    """Scores a checkpoint on the config's test set.

    Args:
        out: A folder for the predicted masks. The test set then needs no masks of its own.
        show: Open each result in a window, for ``wait_time`` seconds.
        show_dir: A folder for pictures of the results.
        tta: Average over the views of the config's ``tta_pipeline``.
        uncertainty: Also score the confidence and the pseudo-labels.
        device: Such as ``'cpu'`` or ``'cuda:1'``; by default a GPU if there is one.
    """
    cfg = _prepare(config, cfg_options, work_dir, device, launcher)
    if not cfg.get('test_dataloader'):
        wants_more = bool(out or show or show_dir or tta or uncertainty)
        return _cross_validated_score(checkpoint, wants_more)
    cfg.load_from, cfg.resume = str(best_or_newest(checkpoint)), False
    with blaming('The config cannot be tested'):
        _extend_evaluator(cfg, out, uncertainty)
    if show or show_dir is not None:
        drawing = dict(type='UncertaintyVisualizationHook', show=show, wait_time=wait_time)
        drawing['out_dir'] = None if show_dir is None else str(show_dir)
        cfg.default_hooks = dict(cfg.get('default_hooks') or {}, visualization=drawing)
    if tta:
        if 'tta_pipeline' not in cfg:
            raise InputError('--tta needs a tta_pipeline in the config.')
        for dataset in leaves(cfg.test_dataloader.dataset):
            dataset.pipeline = cfg.tta_pipeline
        wrapper = dict(cfg.get('tta_model', {}), module=cfg.model)
        if wrapper.get('type', 'SegTTAModel') == 'SegTTAModel':  # it takes evidence for logits
            wrapper['type'] = 'EvidentialTTAModel'
        cfg.model = wrapper
    if out is not None:
        with blaming('The config cannot be tested'):
            _score_only_with_masks(cfg)
    return build_runner(cfg).test()


def build_runner(cfg: Config) -> Runner:
    cfg.setdefault('runner_type', 'HessRunner')
    with blaming('The config cannot be run'):
        return RUNNERS.build(cfg)


def _cross_validated_score(checkpoint: str | Path, wants_more: bool) -> dict[str, float]:
    counts = trials_of(read_checkpoint(best_or_newest(checkpoint))).get('counts')
    if wants_more or not counts:
        raise InputError(
            'The config holds no images out for a test. `init --val` or `--val-share` does that. '
            '`mmseg-hess report` shows how a cross-validated run did.'
        )
    estimate = Estimate(*np.array(counts))
    print(f'No image is held out. Cross-validation gave {estimate}.')
    return dict(mIoU=estimate.score)


def _prepare(
    config: str | Path | Config,
    cfg_options: Mapping[str, Any] | None,
    work_dir: str | Path | None,
    device: str | None,
    launcher: str,
) -> Config:
    cfg = load_config(config, cfg_options)
    cfg.launcher = launcher
    if device is not None:
        cfg.device = device
    cfg.work_dir = str(work_dir or default_work_dir(cfg))
    return cfg


def _require_free_folder(cfg: Config) -> None:
    if any(Path(cfg.work_dir).glob('*_[0-9]*.pth')) and not cfg.get('resume'):
        raise FileExistsError(
            f'{cfg.work_dir} holds the checkpoints of another run. '
            f'Continue it with --resume, or choose another --work-dir.'
        )


def _extend_evaluator(cfg: Config, out: str | Path | None, uncertainty: bool) -> None:
    given = cfg.test_evaluator
    metrics = [dict(given)] if isinstance(given, dict) else [dict(metric) for metric in given]
    if out is not None:
        cfg.custom_hooks = [
            *cfg.get('custom_hooks', ()),
            dict(type='MaskWriterHook', out_dir=str(out)),
        ]
    if uncertainty:
        added = [dict(type='UncertaintyMetric'), dict(type='PseudoLabelMetric')]
        head = cfg.model.decode_head
        if isinstance(head, Mapping) and output_kind(head_class(head)).is_evidential:
            added.insert(1, dict(type='UncertaintyMetric', confidence='evidence'))
        metrics += [metric for metric in added if metric not in metrics]
    cfg.test_evaluator = metrics


def _score_only_with_masks(cfg: Config) -> None:
    """A test set without any mask is predicted, and not scored."""
    init_default_scope(cfg.get('default_scope', 'mmseg'))
    datasets = leaves(cfg.test_dataloader.dataset)
    if any(map(_has_masks, datasets)):
        return
    print('The test set has no masks, so its images are predicted but not scored.')
    for dataset in datasets:
        dataset.pipeline = _without_masks(dataset.pipeline)
        if dataset.type == 'ListDataset':
            dataset.labeled = False
    cfg.test_evaluator = [x for x in cfg.test_evaluator if x.get('format_only')]


def _has_masks(dataset: Mapping) -> bool:
    if dataset['type'] != 'ListDataset':
        masks = (info.get('seg_map_path') for info in data_infos(listing(dataset)))
        return bool(dataset.get('backend_args')) or any(x and os.path.isfile(x) for x in masks)
    root = os.path.expanduser(dataset['data_root'])
    path = os.path.join(root, dataset['ann_file'])
    return not os.path.isdir(path) and any(
        x.mask for x in read_entries(path, root, Layout.of(dataset))
    )


def _without_masks(steps: list) -> list:
    """Test-time augmentation holds a list of alternatives for each of its steps."""
    kept: list = []
    for step in steps:
        if isinstance(step, list):
            kept += filter(None, [_without_masks(step)])
        elif 'transforms' in step:
            kept.append(dict(step, transforms=_without_masks(step['transforms'])))
        elif step_name(step) not in ('LoadAnnotations', 'LoadMask'):
            kept.append(step)
    return kept


def use_mixed_precision(cfg: Config) -> None:
    wanted = mixed_precision(chosen_device(cfg.get('device')))
    current = cfg.setdefault('optim_wrapper', {}).get('type', 'OptimWrapper')
    if current not in ('OptimWrapper', wanted['type']):
        raise InputError(f'--amp replaces OptimWrapper, but the config has {current}.')
    cfg.optim_wrapper = wanted | dict(cfg.optim_wrapper, type=wanted['type'])
