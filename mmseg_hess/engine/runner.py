"""MMEngine's runner, able to distribute on the CPU and careful with weights."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from mmengine.config import ConfigDict
from mmengine.dist import is_distributed, master_only
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, is_model_wrapper, revert_sync_batchnorm
from mmengine.runner import EpochBasedTrainLoop, Runner
from mmengine.runner.checkpoint import load_state_dict
from mmseg.registry import RUNNERS
from torch import nn
from torch.utils.data import DataLoader

from ..datasets import TwoSourceSampler
from ..errors import InputError
from ..evaluation import StreamingMetric
from ..io.config_paths import movable
from ..io.writing import Outputs, replacing
from ..models import RecipeEncoderDecoder
from .checkpoints import best_or_newest, escape_templates, newest, read_checkpoint
from .classes import ClassCountHook, for_older_masks, require_same_classes
from .compiling import CompileHook
from .console import Console, logging_warnings
from .devices import chosen_device
from .failures import FirstPassHook, explaining_failures
from .hooks import MeanTeacherHook, RankZeroBuffersHook, segmentor
from .locking import FolderLock
from .optim import adapt_state, backward_outside_autocast, for_device
from .pretrained import read_init_weights_safely, require_encoder, skip_filled_parts
from .progress import ProgressHook
from .provenance import ProvenanceHook
from .saving import PlainCheckpointHook, outlive_signals, saving_on_signals
from .transfers import ReadOnceHook, upload_without_waiting
from .unimatch_weights import model_weights


@RUNNERS.register_module()
class HessRunner(Runner):
    """Uses gloo and plain BatchNorm on the CPU, and raises where ``Runner`` warns of weights.

    It reads more keys of a config: ``device``, such as ``'cuda:1'``, ``channels_last`` and
    ``bfloat16``.
    """

    _load_from: str | None
    _val_dataloader: Any
    _test_dataloader: Any
    device: torch.device
    console: Console

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._must_match: Any = None  # the data set for which a checkpoint must have been made
        self._read_ahead: dict[str, dict] = {}
        self._first_pass = FirstPassHook()
        with self._reporting():
            super().__init__(*args, **kwargs)
        self.folder_lock = FolderLock(self.work_dir)
        self._progress = ProgressHook(self.console)
        for hook in (ProvenanceHook(), self._first_pass, ClassCountHook(), self._progress):
            self.register_hook(hook)
        self.register_hook(PlainCheckpointHook(), 'LOWEST')
        if not any(isinstance(hook, MeanTeacherHook) for hook in self.hooks):
            self.register_hook(MeanTeacherHook())
        if self.device.type != 'cpu':
            self.register_hook(ReadOnceHook())
        if self.distributed:
            self.register_hook(RankZeroBuffersHook())

    def train(self) -> nn.Module:
        with self.folder_lock.held(), self._reporting(), closing(self._progress):
            self._record_config()
            with saving_on_signals(self), backward_outside_autocast():
                return super().train()

    def test(self) -> dict:
        with self._reporting(), closing(self._progress):
            self._must_match = self.test_dataloader.dataset
            return super().test()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        with logging_warnings(self), explaining_failures(self, self._first_pass):
            yield

    def build_logger(self, log_level: int | str = 'INFO', *args: Any, **kwargs: Any) -> MMLogger:
        """``log_level`` is that of the screen. The file always has the whole log."""
        self.console = Console(log_level)
        file_level = min(self.console.level, logging.INFO)
        logger = super().build_logger(file_level, *args, **dict(name=uuid4().hex) | kwargs)
        files = [x for x in logger.handlers if isinstance(x, logging.FileHandler)]
        logger.handlers = [self.console, *files]
        return logger

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = dict(rare_classes=dict(type='mmseg.RareClassHook')) | dict(hooks or {})
        saving = hooks.get('checkpoint', dict(type='CheckpointHook', interval=1))
        if isinstance(saving, dict) and saving.get('type') == 'CheckpointHook':
            hooks['checkpoint'] = dict(saving, type='mmseg.SafeCheckpointHook')
        super().register_default_hooks(hooks)

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> DataLoader:
        built = Runner.build_dataloader(dataloader, *args, **kwargs)
        if built is not dataloader:
            built.worker_init_fn = partial(outlive_signals, built.worker_init_fn)
        return built

    def build_train_loop(self, loop: Any) -> Any:
        if not isinstance(loop, dict):
            return super().build_train_loop(loop)
        loader = self._train_dataloader
        sampler = loader.get('sampler') if isinstance(loader, dict) else None
        is_paired = isinstance(sampler, dict) and sampler.get('type') == 'TwoSourceSampler'
        if is_paired and loop.get('type') == 'IterBasedTrainLoop':  # ours seeks when it resumes
            loop = dict(val_interval=1000) | dict(loop, type='mmseg.RecipeTrainLoop')
        built = super().build_train_loop(loop)
        if isinstance(built, EpochBasedTrainLoop):
            sampler = getattr(built.dataloader.batch_sampler, 'sampler', None)
            if isinstance(sampler, TwoSourceSampler):
                sampler.by_epoch = True
        return built

    def build_val_loop(self, loop: Any) -> Any:
        self._val_dataloader = self._for_any_sizes(self._val_dataloader)
        return super().build_val_loop(loop)

    def build_test_loop(self, loop: Any) -> Any:
        self._test_dataloader = self._for_any_sizes(self._test_dataloader)
        return super().build_test_loop(loop)

    def _for_any_sizes(self, loader: Any) -> Any:
        """A stock segmentor stacks its batch, which images of different sizes do not allow."""
        if isinstance(loader, dict) and not isinstance(segmentor(self), RecipeEncoderDecoder):
            return dict(loader, batch_size=1)
        return loader

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if isinstance(optim_wrapper, dict):
            optim_wrapper = for_device(optim_wrapper, self.device, self.cfg.get('bfloat16', False))
        return super().build_optim_wrapper(optim_wrapper)

    def dump_config(self) -> None:
        """Left to ``train``, which holds the folder's lock."""

    @master_only
    def _record_config(self) -> None:
        """Replaces no file: it may be the user's own config, or the record of the training."""
        path = Path(self.work_dir, f'{Path(self.cfg.filename or self.timestamp).stem}.py')
        if not os.path.lexists(path):
            text = movable(self.cfg.pretty_text, path.parent, self.cfg.get('here'))
            Outputs(are_results=False).write(path, escape_templates(text).encode())

    def setup_env(self, env_cfg: dict) -> None:
        # Taken out, so that the stored config also runs on another machine.
        self.device = chosen_device(self.cfg.pop('device', None))
        if self.device.type == 'cuda' and self.device.index is not None:
            if self.distributed:
                raise InputError(
                    'Each process takes its own GPU: set CUDA_VISIBLE_DEVICES instead.'
                )
            torch.cuda.set_device(self.device)
        if self.launcher == 'pytorch' and self.device.type == 'cpu' and not is_distributed():
            torch.distributed.init_process_group('gloo')
        if (self.cfg.get('randomness') or {}).get('deterministic'):
            os.environ.setdefault('CUBLAS_WORKSPACE_CONFIG', ':4096:8')  # torch demands it then
        super().setup_env(env_cfg)

    def build_visualizer(self, visualizer: Any = None) -> Any:
        # Visualisers are global by name: a process's second run would write to the first's folder.
        if isinstance(visualizer, dict):
            visualizer = dict(visualizer, name=uuid4().hex)
        return super().build_visualizer(visualizer)

    def build_message_hub(self, message_hub: dict | None = None) -> Any:
        # Two runs of one second share a name, and a reused hub does not become the current one.
        return super().build_message_hub(message_hub or dict(name=uuid4().hex))

    def build_evaluator(self, evaluator: Any) -> Any:
        built = super().build_evaluator(evaluator)
        for metric in built.metrics:
            if isinstance(metric, StreamingMetric):
                metric.bind(segmentor(self))
            # MMEngine's 'cpu' needs a folder that all nodes share. Its 'gpu' works with gloo too.
            if getattr(metric, 'collect_dir', '') is None:
                metric.collect_device = 'gpu'
        return built

    def build_model(self, model: Any) -> nn.Module:
        backbone = model.get('backbone') if isinstance(model, dict) else None
        # A `TIMMBackbone` downloads as it is built, and a checkpoint must fill it anyway.
        if backbone and backbone.get('pretrained') is True and self._starting_point():
            model = ConfigDict(model, backbone=dict(backbone, pretrained=False))
        return super().build_model(for_older_masks(model, self.cfg))

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        backbone = getattr(model, 'backbone', None)
        if backbone is not None:
            backbone._register_load_state_dict_pre_hook(require_encoder, with_module=True)
        if self.cfg.get('channels_last'):
            model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if self.device.type not in ('cpu', 'mps'):  # Apple's GPUs have no pinned memory
            upload_without_waiting(model)
        if self.device.type != 'cpu':
            return super().wrap_model(model_wrapper_cfg, model)
        if not self.distributed:
            return revert_sync_batchnorm(model)
        self.logger.info('SyncBN needs GPUs: each process normalises its own batch.')
        options = dict(
            broadcast_buffers=True,  # a checkpoint has rank 0's only, and must resume exactly
            find_unused_parameters=self.cfg.get('find_unused_parameters', False),
        ) | dict(model_wrapper_cfg or {})
        options.pop('type', None)
        return MMDistributedDataParallel(revert_sync_batchnorm(model), **options)

    def _maybe_compile(self, target: str) -> None:
        if self.cfg.get('compile'):
            self.register_hook(CompileHook(self), 'HIGHEST')

    def _starting_point(self) -> str | None:
        """The checkpoint to resume or load. A work folder stands for its last or its best one."""
        source: Any = self._load_from
        if self._resume and source is None:
            # MMEngine's `last_checkpoint` file is written in place, so a kill may empty it.
            source = newest(self.work_dir)
        elif source is not None:
            source = (self._resume and newest(source)) or best_or_newest(source)
        return source and str(source)

    def _init_model_weights(self) -> None:
        if source := self._starting_point():
            if self._resume:
                return
            self._read_ahead = {source: read_checkpoint(source)}
            model = segmentor(self)
            skip_filled_parts(model, model_weights(self._read_ahead[source], model))
        read_init_weights_safely(self.model)
        super()._init_model_weights()

    def load_or_resume(self) -> None:
        self._load_from = self._starting_point()
        if self._load_from is not None:
            super().load_or_resume()
        self._read_ahead.clear()

    def resume(self, *args: Any, **kwargs: Any) -> None:
        self._must_match = self.train_dataloader.dataset
        super().resume(*args, **kwargs)

    def load_checkpoint(
        self, filename: str, map_location: Any = None, strict: bool = False, **_: Any
    ) -> dict:
        """Only a run's starting point may lack parts, such as a classifier for new classes."""
        checkpoint = self._read_ahead.get(filename) or read_checkpoint(filename)
        checkpoint.get('message_hub', {}).update(log_scalars={})  # stock ones are pickled objects
        meta = checkpoint.get('meta', {})
        meta.pop('config', None)  # MMEngine would run this text
        model = self.model.module if is_model_wrapper(self.model) else self.model
        if metainfo := getattr(self._must_match, 'metainfo', None):
            require_same_classes(meta, metainfo, filename)
            meta['dataset_meta'] = metainfo  # MMEngine would warn of a tuple in place of a list
        if self._resume and 'optimizer' in checkpoint:
            adapt_state(checkpoint['optimizer'], self.optim_wrapper)
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        weights = model_weights(checkpoint, segmentor(self))
        load_state_dict(model, weights, strict or self._must_match is not None, self.logger)
        self._has_loaded = True
        self.logger.info(f'Load checkpoint from {filename}')
        return checkpoint

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if '://' in str(out_dir):  # an object store shows a file only when it is whole
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        with replacing(Path(out_dir, filename)) as partial_file:
            super().save_checkpoint(out_dir, partial_file.name, *args, **kwargs)
