"""The training loop."""

from typing import Any

import numpy as np
import torch
from mmengine.hooks import LoggerHook
from mmengine.runner import IterBasedTrainLoop, Runner
from mmseg.registry import LOOPS

from ..datasets import TwoSourceSampler


@LOOPS.register_module()
class RecipeTrainLoop(IterBasedTrainLoop):
    """Runs by steps, and takes its length in epochs as the recipes state it.

    Args:
        epochs: Passes over the longer of the labelled and the unlabelled list.
        max_iters: A number of steps, which takes precedence over ``epochs``.
        val_interval: Steps between validations; by default one epoch.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        epochs: int | None = None,
        max_iters: int | None = None,
        val_interval: int | None = None,
        **kwargs: Any,
    ) -> None:
        if isinstance(dataloader, dict):
            dataloader = runner.build_dataloader(dataloader, runner.seed)
        total_batch = dataloader.batch_sampler.batch_size * runner.world_size
        epoch_length = max(len(dataloader.dataset) // total_batch, 1)
        steps = epoch_length * (epochs or 0) if max_iters is None else max_iters
        if steps < 1:
            raise ValueError('train_cfg needs a positive number of epochs or max_iters.')
        super().__init__(
            runner, dataloader, steps, val_interval=val_interval or epoch_length, **kwargs
        )

    def run(self) -> Any:
        sampler = self.dataloader.batch_sampler.sampler
        if isinstance(sampler, TwoSourceSampler):
            sampler.seed = self.runner.seed  # resuming may have restored another one
        for hook in self.runner.hooks:
            if isinstance(hook, LoggerHook):  # a short trial would otherwise show no loss at all
                hook.interval = min(hook.interval, self.max_iters)
        return super().run()

    def run_iter(self, data_batch: Any) -> None:
        # Ranks share a seed, and would otherwise all drop the same channels.
        entropy = (self.runner.seed, self.iter, self.runner.rank)
        torch.manual_seed(np.random.SeedSequence(entropy).generate_state(1).item())
        super().run_iter(data_batch)
