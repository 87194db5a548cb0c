"""Hooks for the teacher, for divergence, for validation across ranks, and for checkpoints."""

from typing import Any

import numpy as np
from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from mmseg.registry import HOOKS
from torch import nn

from ..models import UniMatch


def _model(runner: Runner) -> nn.Module:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@HOOKS.register_module()
class MeanTeacherHook(Hook):
    """Updates the teacher after each optimiser step. Does nothing for a model without one."""

    def before_train(self, runner: Runner) -> None:
        model = _model(runner)
        if isinstance(model, UniMatch) and model.teacher is not None:
            model.teacher.has_updater = True
            # By now `load_from` has been read. A resumed run keeps the teacher that it saved.
            if runner.iter == 0:
                model.teacher.follow(model, step=0)

    def after_train_iter(self, runner: Runner, batch_idx: int, **_: Any) -> None:
        model, optimizer = _model(runner), runner.optim_wrapper
        if isinstance(model, UniMatch) and model.teacher is not None and optimizer.should_update():
            model.teacher.follow(model, runner.iter // optimizer._accumulative_counts)


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops a diverged run before its checkpoints push out the good ones."""

    def after_train_iter(self, runner: Runner, batch_idx: int, outputs: dict, **_: Any) -> None:
        if not outputs['loss'].isfinite():
            raise FloatingPointError(
                f'The loss is {outputs["loss"].item()} at step {runner.iter + 1}. '
                f'Lower the learning rate, or train without --amp.'
            )


class RankZeroBuffersHook(Hook):
    """Validates what gets saved: without SyncBN, each rank has statistics of its own."""

    def before_val(self, runner: Runner) -> None:
        for buffer in _model(runner).buffers():
            broadcast(buffer)


class PlainCheckpointHook(Hook):
    """Keeps checkpoints to what ``torch.load(weights_only=True)`` opens."""

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        hub = checkpoint['message_hub']
        hub['log_scalars'] = {}  # the log files have this history
        hub['resumed_keys'] = dict.fromkeys(hub['runtime_info'], True)
        for key in checkpoint.keys() - {'state_dict'}:
            checkpoint[key] = _plain(checkpoint[key])


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_plain(item) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
