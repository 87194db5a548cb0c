"""The hooks that the runner and the shipped configs add."""

from typing import Any

import numpy as np
from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from ..datasets import ListDataset, SemiDataset
from ..models import UniMatch


def segmentor(runner: Runner) -> Any:
    """The model inside the wrappers for distribution and test-time augmentation."""
    model = runner.model
    while hasattr(model, 'module'):
        model = model.module
    return model


@HOOKS.register_module()
class MeanTeacherHook(Hook):
    """Updates the teacher after each optimiser step. Does nothing for a model without one."""

    def before_train(self, runner: Runner) -> None:
        model = segmentor(runner)
        if isinstance(model, UniMatch) and model.teacher is not None:
            model.teacher.has_updater = True
            # By now `load_from` has been read. A resumed run keeps the teacher that it saved.
            if runner.iter == 0:
                model.teacher.follow(model, step=0)

    def after_train_iter(self, runner: Runner, batch_idx: int, **_: Any) -> None:
        model, optimizer = segmentor(runner), runner.optim_wrapper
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


class ClassCountHook(Hook):
    """Refuses a head that was left at another data set's number of classes."""

    def before_train(self, runner: Runner) -> None:
        self._check(runner, runner.train_dataloader.dataset)

    def before_test(self, runner: Runner) -> None:
        self._check(runner, runner.test_dataloader.dataset)

    def _check(self, runner: Runner, dataset: Any) -> None:
        if isinstance(dataset, ListDataset | SemiDataset):
            named, predicted = len(dataset.metainfo['classes']), segmentor(runner).num_classes
            if named != predicted:
                raise ValueError(
                    f'The data set has {named} classes, but the head has num_classes={predicted}.'
                )


class RankZeroBuffersHook(Hook):
    """Validates what gets saved: without SyncBN, each rank has statistics of its own."""

    def before_val(self, runner: Runner) -> None:
        for buffer in segmentor(runner).buffers():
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
