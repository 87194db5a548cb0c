"""Hooks that say when training goes wrong."""

from typing import Any

from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from .checkpoints import newest


def divergence(runner: Runner, what: str, step: int) -> FloatingPointError:
    good = newest(runner.work_dir)
    kept = f'The last good checkpoint is {good}.' if good else 'No checkpoint was saved yet.'
    return FloatingPointError(
        f'{what} is not finite at step {step}. {kept} '
        f'Lower the learning rate, or train without --amp.'
    )


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops a diverged run on every rank, before its checkpoints push out the good ones."""

    def after_train_iter(self, runner: Runner, batch_idx: int, outputs: dict, **_: Any) -> None:
        total = outputs['loss'].detach().float().clone()
        all_reduce(total)
        if not total.isfinite():
            raise divergence(runner, 'The loss', runner.iter + 1)


@HOOKS.register_module()
class StallWarningHook(Hook):
    """Warns once of a filter that accepts nothing, and once of each class that is never found.

    Args:
        patience: The share of the run for which either may go on, as both are normal at first.
    """

    def __init__(self, patience: float = 0.25) -> None:
        self.patience = patience
        self._empty_steps = 0
        self._filter_reported = False
        self._reported_classes: set[str] = set()

    def after_train_iter(self, runner: Runner, batch_idx: int, outputs: dict, **_: Any) -> None:
        if 'accepted' not in outputs or self._filter_reported:
            return
        self._empty_steps = 0 if outputs['accepted'] > 0 else self._empty_steps + 1
        if self._empty_steps >= min(max(self.patience * runner.max_iters, 20), 2000):
            self._filter_reported = True
            runner.logger.warning(
                f'The filter has accepted no pseudo-label for {self._empty_steps} steps, so the '
                f'unlabelled images teach nothing. Loosen model.pseudo_filter, or train longer.'
            )

    def after_val_epoch(self, runner: Runner, metrics: dict | None = None) -> None:
        if runner.iter < self.patience * runner.max_iters:
            return
        for metric in runner.val_loop.evaluator.metrics:
            lost = [c for c in getattr(metric, 'missed', ()) if c not in self._reported_classes]
            if lost:
                self._reported_classes.update(lost)
                runner.logger.warning(
                    f'The classes {lost} have collapsed: no validation pixel of theirs is found. '
                    f'See their pixel counts with `mmseg-hess check`, then label more images '
                    f'that show them, or train longer.'
                )
