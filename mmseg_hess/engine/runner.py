"""MMEngine's runner, able to distribute on the CPU and strict about weights."""

from typing import Any
from uuid import uuid4

import torch
from mmengine.device import get_device
from mmengine.dist import is_distributed
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.runner import Runner
from mmseg.registry import RUNNERS
from torch import nn

from ..evaluation import StreamingMetric
from ..models.backbones.weights import unfilled_keys
from .hooks import ClassCountHook, PlainCheckpointHook, RankZeroBuffersHook, segmentor

# Stock configs add a few layers to a pretrained encoder, such as Swin's output norms.
_MIN_FILLED_SHARE = 0.9


@RUNNERS.register_module()
class HessRunner(Runner):
    """Uses gloo and plain BatchNorm on the CPU, and raises where ``Runner`` warns of weights."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._needs_every_weight = False
        super().__init__(*args, **kwargs)
        self.register_hook(ClassCountHook())
        self.register_hook(PlainCheckpointHook(), 'LOWEST')
        if self.distributed:
            self.register_hook(RankZeroBuffersHook())

    def setup_env(self, env_cfg: dict) -> None:
        if self.launcher == 'pytorch' and get_device() == 'cpu' and not is_distributed():
            torch.distributed.init_process_group('gloo')
        super().setup_env(env_cfg)

    def build_visualizer(self, visualizer: Any = None) -> Any:
        # Visualisers are global by name: a process's second run would write to the first's folder.
        if isinstance(visualizer, dict):
            visualizer = dict(visualizer, name=uuid4().hex)
        return super().build_visualizer(visualizer)

    def build_evaluator(self, evaluator: Any) -> Any:
        built = super().build_evaluator(evaluator)
        for metric in built.metrics:
            if isinstance(metric, StreamingMetric):
                metric.bind(segmentor(self))
        return built

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        backbone = getattr(model, 'backbone', None)
        if backbone is not None:
            backbone._register_load_state_dict_pre_hook(_require_encoder, with_module=True)
        if not self.distributed or get_device() != 'cpu':
            return super().wrap_model(model_wrapper_cfg, model)
        self.logger.info('SyncBN needs GPUs: each process normalises its own batch.')
        options = dict(
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get('find_unused_parameters', False),
        ) | dict(model_wrapper_cfg or {})
        options.pop('type', None)
        return MMDistributedDataParallel(revert_sync_batchnorm(model), **options)

    def test(self) -> dict:
        self._needs_every_weight = True
        return super().test()

    def resume(self, *args: Any, **kwargs: Any) -> None:
        self._needs_every_weight = True
        super().resume(*args, **kwargs)

    def load_checkpoint(
        self, filename: str, map_location: Any = 'cpu', strict: bool = False, **kwargs: Any
    ) -> dict:
        """Only a run's starting point may lack parts, such as a classifier for new classes."""
        strict = strict or self._needs_every_weight
        return super().load_checkpoint(filename, map_location, strict, **kwargs)


def _require_encoder(encoder: nn.Module, weights: dict, prefix: str, *_: Any) -> None:
    expected = dict(encoder.named_parameters(prefix.rstrip('.')))
    unfilled = unfilled_keys(expected, weights)
    missing = sum(expected[key].numel() for key in unfilled)
    if missing > (1 - _MIN_FILLED_SHARE) * sum(tensor.numel() for tensor in expected.values()):
        raise ValueError(
            f'The weights do not fit {type(encoder).__name__}: {len(unfilled)} of its '
            f'{len(expected)} tensors are missing or have another shape, such as {unfilled[:3]}.'
        )
