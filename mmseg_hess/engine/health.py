"""Hooks that say when training goes wrong."""

from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS
from torch import Tensor

from .checkpoints import newest

_MAX_OVERFLOWS = 20  # of the loss, in a row
_MIN_LOSS_SCALE = 2**-10  # it starts at 2¹⁶, and halves with each step that is skipped
_STILL_UPDATES = 100
_IN_FLOAT32 = 'without --amp, and with --cfg-options bfloat16=False'


def divergence(runner: Runner, what: str, step: int) -> FloatingPointError:
    good = newest(runner.work_dir)
    kept = f'The last good checkpoint is {good}.' if good else 'No checkpoint was saved yet.'
    return FloatingPointError(
        f'{what} is not finite at step {step}. {kept} '
        f'Lower the learning rate, or train {_IN_FLOAT32}.'
    )


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Stops a diverged run on every rank, before its checkpoints push out the good ones.

    A loss scaler skips a step that overflows in float16, so such a run ends only if that goes on.
    """

    priority = 'ABOVE_NORMAL'  # before a teacher averages in the statistics of such a step
    _scaler: Any = None
    _overflows = 0

    def before_train(self, runner: Runner) -> None:
        scaler = getattr(runner.optim_wrapper, 'loss_scaler', None)
        self._scaler = scaler if scaler is not None and scaler.is_enabled() else None

    def before_train_iter(self, runner: Runner, batch_idx: int, **_: Any) -> None:
        if self._scaler is not None:  # it protects the weights, but not BatchNorm's statistics
            buffers = [x for x in runner.model.buffers() if x.is_floating_point()]
            copies = torch._foreach_mul(buffers, 1) if buffers else ()
            self._statistics = list(zip(buffers, copies, strict=True))

    def after_train_iter(self, runner: Runner, batch_idx: int, outputs: dict, **_: Any) -> None:
        total = outputs['loss'].detach().float().clone()
        all_reduce(total)
        self._overflows = 0 if total.isfinite() else self._overflows + 1
        if self._overflows > (0 if self._scaler is None else _MAX_OVERFLOWS):
            raise divergence(runner, 'The loss', runner.iter + 1)
        if self._overflows:
            runner.logger.info(f'Step {runner.iter + 1} overflowed in float16, and is skipped.')
            for buffer, before in self._statistics:
                buffer.copy_(before)
        if self._scaler is not None and self._scaler.get_scale() < _MIN_LOSS_SCALE:
            raise FloatingPointError(
                f'The weights have stopped moving by step {runner.iter + 1}: the gradients '
                f'overflow in float16 at any loss scale. Train without --amp or without compile.'
            )


@HOOKS.register_module()
class StallWarningHook(Hook):
    """Warns once each of still weights, a filter that accepts nothing, and a class never found.

    Args:
        patience: The share of the run for which the last two may go on, as is normal at first.
    """

    def __init__(self, patience: float = 0.25) -> None:
        self.patience = patience
        self._empty_steps = 0
        self._filter_reported = self._weights_reported = False
        self._norms: Tensor | None = None
        self._reported_classes: set[str] = set()

    def after_train_iter(self, runner: Runner, batch_idx: int, outputs: dict, **_: Any) -> None:
        steps = _STILL_UPDATES * getattr(runner.optim_wrapper, '_accumulative_counts', 1)
        if runner.iter % steps == 0 and not self._weights_reported:
            self._watch_weights(runner, steps)
        if 'accepted' in outputs and not self._filter_reported:
            self._watch_filter(runner, outputs['accepted'])

    @torch.no_grad()
    def _watch_weights(self, runner: Runner, steps: int) -> None:
        norms = [x.norm() for x in runner.model.parameters() if x.requires_grad]
        before, self._norms = self._norms, torch.stack(norms)
        if before is not None and torch.equal(before, self._norms):
            self._weights_reported = True
            runner.logger.warning(
                f'The weights have not moved for {steps} steps, so the model learns nothing. '
                f'Raise the learning rate, or train {_IN_FLOAT32}.'
            )

    def _watch_filter(self, runner: Runner, accepted: Tensor) -> None:
        self._empty_steps = 0 if accepted > 0 else self._empty_steps + 1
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
