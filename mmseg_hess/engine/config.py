"""Finding and reading configs, and catching the keys that nothing would read."""

import inspect
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction
from mmengine.runner import Runner

from ..errors import InputError
from .failures import blaming

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel has the configs inside the package, and a checkout has them beside it.
SHIPPED = _PACKAGE / 'configs' if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent / 'configs'

_READ_KEYS = inspect.signature(Runner).parameters.keys() - {'cfg'} | {
    'activation_checkpointing',
    'bfloat16',
    'channels_last',
    'compile',
    'custom_imports',
    'efficient_conv_bn_eval',
    'find_unused_parameters',
    'model_wrapper_cfg',
    'runner_type',
    'small',
    'sync_bn',
    'tta_model',
    'tta_pipeline',
}
# Dictionaries that MMEngine and MMSeg read with defaults, so that a typo would pass.
_OPTION_KEYS = {
    'env_cfg': {'cudnn_benchmark', 'dist_cfg', 'mp_cfg', 'resource_limit'},
    'model.test_cfg': {'crop_size', 'edge', 'mode', 'pixels', 'shrink', 'size_multiple', 'stride'},
    'optim_wrapper.paramwise_cfg': {
        'bias_decay_mult',
        'bias_lr_mult',
        'bypass_duplicate',
        'custom_keys',
        'norm_decay_mult',
    },
    'val_evaluator': {'ignore_index', 'iou_metrics', 'output_dir', 'format_only'},
    'test_evaluator': {'ignore_index', 'iou_metrics', 'output_dir', 'format_only'},
}


def load_config(config: str | Path | Config, overrides: Mapping[str, Any] | None = None) -> Config:
    """Reads a config file, or a shipped one by a name such as ``mini/hess_v2_voc``.

    Args:
        overrides: Values by dotted key, as in ``--cfg-options``.
    """
    if isinstance(config, Config):
        cfg = config.copy()
    else:
        with blaming(f'The config {config} cannot be read'):
            cfg = Config.fromfile(_find(Path(config)))
    for key in overrides or ():
        name = key.split('.')[0]
        if name not in _READ_KEYS:
            guesses = get_close_matches(name, _READ_KEYS, n=1, cutoff=0.8)
            hint = f'Did you mean {guesses[0]}?' if guesses else 'Override it where it is used.'
            raise InputError(f'The override {key} would have no effect. {hint}')
    with blaming(f'The overrides of {", ".join(overrides or ())} do not fit the config'):
        cfg.merge_from_dict(dict(overrides or {}))

    _refuse_misspelt([key for key in cfg if not _is_variable(cfg, key)], _READ_KEYS, '')
    for path, known in _OPTION_KEYS.items():
        options: Any = cfg
        for name in path.split('.'):
            options = options.get(name) if isinstance(options, Config | dict) else None
        if isinstance(options, dict):
            _refuse_misspelt(options, known, f'{path}.')
    return cfg


def parse_overrides(texts: Sequence[str]) -> dict[str, Any]:
    """Reads each ``KEY=VALUE`` as MMSeg's ``--cfg-options`` does."""
    parsed = Namespace()
    with blaming(f'The overrides {" ".join(texts)} cannot be read'):
        DictAction([], 'options')(None, parsed, texts)
    return parsed.options


def default_work_dir(cfg: Config) -> str:
    # hess/, paper/ and baselines/ share their file names, so the folder is part of the default.
    path = Path(cfg.filename or 'config').resolve()
    return cfg.get('work_dir') or str(Path('work_dirs', path.parent.name, path.stem))


def _find(config: Path) -> Path:
    for path in (config, SHIPPED / config, SHIPPED / f'{config}.py'):
        if path.is_file():
            return path
    raise FileNotFoundError(f'The config {config} does not exist, here or in {SHIPPED}.')


def _is_variable(cfg: Config, key: str) -> bool:
    """Whether a name that resembles a key, such as ``mode``, cannot have been meant as it."""
    alike = [cfg.get(name) for name in _READ_KEYS if _shortened(name) & _shortened(key)]
    is_scalar = isinstance(cfg[key], str | int | float)
    # MMSeg's own OHEM config for BiSeNetV2 has `models`.
    return key == 'models' or (is_scalar and all(isinstance(x, dict | list) for x in alike))


def _refuse_misspelt(keys: Iterable[str], known: set[str], prefix: str) -> None:
    """Configs may hold variables of their own, so only a slip of one letter is a mistake."""
    for key in keys:
        meant = [name for name in known if _shortened(name) & _shortened(key)]
        if meant and key not in known and not key[-1].isdigit():
            raise InputError(f'Unknown config key {prefix}{key}. Did you mean {meant[0]}?')


def _shortened(word: str) -> set[str]:
    """The word, and the word without each letter in turn."""
    return {word[:index] + word[index + 1 :] for index in range(len(word) + 1)}
