"""Training and testing, with the options of MMSeg's tools."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.device import get_device
from mmengine.runner import Runner
from mmseg.registry import RUNNERS

from .config import load_config


def train(
    config: str | Path | Config,
    *,
    work_dir: str | Path | None = None,
    resume: bool = False,
    amp: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
    launcher: str = 'none',
) -> Runner:
    """Trains to the end, and returns the runner.

    Args:
        resume: Continue from the last checkpoint in the work folder.
        amp: Mixed precision: float16 on a GPU, bfloat16 on the CPU.
    """
    cfg = _prepare(config, cfg_options, work_dir, launcher)
    has_run = Path(cfg.work_dir, 'last_checkpoint').exists()
    if resume:
        cfg.resume = True
        # MMEngine would resume from `load_from`, which here is only where the run once began.
        if has_run and 'load_from' not in (cfg_options or {}):
            cfg.load_from = None
    if has_run and not cfg.get('resume'):
        raise FileExistsError(
            f'{cfg.work_dir} holds the checkpoints of another run. '
            f'Continue it with --resume, or choose another --work-dir.'
        )
    if amp:
        _use_mixed_precision(cfg)
    runner = build_runner(cfg)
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
    cfg_options: Mapping[str, Any] | None = None,
    launcher: str = 'none',
) -> dict[str, float]:
    """Scores a checkpoint on the config's test set.

    Args:
        out: A folder for the predicted masks.
        show: Open each result in a window, for ``wait_time`` seconds.
        show_dir: A folder for pictures of the results.
        tta: Average over the views of the config's ``tta_pipeline``.
        uncertainty: Also score the confidence and the pseudo-labels.
    """
    cfg = _prepare(config, cfg_options, work_dir, launcher)
    cfg.load_from, cfg.resume = str(checkpoint), False
    _extend_evaluator(cfg, out, uncertainty)
    if show or show_dir is not None:
        drawing = dict(type='SegVisualizationHook', draw=True, interval=1)
        drawing |= dict(show=show, wait_time=wait_time)
        cfg.merge_from_dict({'default_hooks.visualization': drawing})
        if show_dir is not None:
            cfg.visualizer.save_dir = str(Path(show_dir).resolve())
    if tta:
        if 'tta_pipeline' not in cfg:
            raise ValueError('--tta needs a tta_pipeline in the config.')
        cfg.test_dataloader.dataset.pipeline = cfg.tta_pipeline
        wrapper = dict(cfg.get('tta_model', {}), module=cfg.model)
        if wrapper.get('type', 'SegTTAModel') == 'SegTTAModel':  # it takes evidence for logits
            wrapper['type'] = 'EvidentialTTAModel'
        cfg.model = wrapper
    return build_runner(cfg).test()


def build_runner(cfg: Config) -> Runner:
    cfg.setdefault('runner_type', 'HessRunner')
    return RUNNERS.build(cfg)


def _prepare(
    config: str | Path | Config,
    cfg_options: Mapping[str, Any] | None,
    work_dir: str | Path | None,
    launcher: str,
) -> Config:
    cfg = load_config(config, cfg_options)
    cfg.launcher = launcher
    # hess/, paper/ and baselines/ share their file names, so the folder is part of the default.
    path = Path(cfg.filename or 'config').resolve()
    default = Path('work_dirs', path.parent.name, path.stem)
    cfg.work_dir = str(work_dir or cfg.get('work_dir') or default)
    return cfg


def _extend_evaluator(cfg: Config, out: str | Path | None, uncertainty: bool) -> None:
    given = cfg.test_evaluator
    metrics = [dict(given)] if isinstance(given, dict) else [dict(metric) for metric in given]
    if out is not None:
        metrics[0]['output_dir'] = str(out)
    if uncertainty:
        added = [dict(type='UncertaintyMetric'), dict(type='PseudoLabelMetric')]
        if cfg.model.decode_head.get('type') == 'EvidentialDecodeHead':
            added.insert(1, dict(type='UncertaintyMetric', confidence='evidence'))
        metrics += [metric for metric in added if metric not in metrics]
    cfg.test_evaluator = metrics


def _use_mixed_precision(cfg: Config) -> None:
    wanted = 'CPUAmpOptimWrapper' if get_device() == 'cpu' else 'AmpOptimWrapper'
    current = cfg.optim_wrapper.get('type', 'OptimWrapper')
    if current not in ('OptimWrapper', wanted):
        raise ValueError(f'--amp replaces OptimWrapper, but the config has {current}.')
    cfg.optim_wrapper.type = wanted
