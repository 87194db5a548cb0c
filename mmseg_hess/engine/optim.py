"""Parameter groups, mixed precision, and the settings that follow from the device."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from mmengine.logging import print_log
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from mmseg.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS
from torch import nn
from torch._functorch import config as tracing

from ..functional import fast_dtype


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class QuietOptimWrapperConstructor(DefaultOptimWrapperConstructor):
    """Passes over frozen modules, such as the teacher, without a warning for every tensor."""

    def add_params(
        self, params: list[dict], module: nn.Module, prefix: str = '', **kwargs: Any
    ) -> None:
        if any(parameter.requires_grad for parameter in module.parameters()):
            super().add_params(params, module, prefix, **kwargs)


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class GroupedOptimWrapperConstructor(QuietOptimWrapperConstructor):
    """MMEngine's ``paramwise_cfg``, with one group for each setting instead of each tensor."""

    def add_params(
        self, params: list[dict], module: nn.Module, prefix: str = '', **kwargs: Any
    ) -> None:
        super().add_params(params, module, prefix, **kwargs)
        if prefix:
            return
        groups: dict[str, dict] = {}
        for group in params:
            tensors = group.pop('params')
            groups.setdefault(repr(group), group | dict(params=[]))['params'] += tensors
        params[:] = groups.values()


@OPTIM_WRAPPERS.register_module()
class CPUAmpOptimWrapper(OptimWrapper):
    """bfloat16 autocast, which needs no loss scale. ``AmpOptimWrapper`` refuses the CPU.

    A CPU without bfloat16 instructions stays in float32, which is many times faster there.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.is_mixed = fast_dtype('cpu') == torch.bfloat16
        if not self.is_mixed:
            message = 'This CPU has no fast bfloat16, so --amp trains in float32.'
            print_log(message, 'current', logging.WARNING)

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast('cpu', torch.bfloat16, self.is_mixed):
            yield


def mixed_precision(device: torch.device) -> dict:
    """The keys of an optimiser wrapper's config for the device's fastest type."""
    if device.type == 'cpu':
        return dict(type='CPUAmpOptimWrapper')
    has_bfloat16 = fast_dtype(device) == torch.bfloat16
    return dict(type='AmpOptimWrapper') | (dict(dtype='bfloat16') if has_bfloat16 else {})


def for_device(config: dict, device: torch.device, bfloat16: bool = False) -> dict:
    """An optimiser wrapper's config, with defaults that the stored config must not hold.

    Args:
        bfloat16: Whether a plain wrapper uses that type where the device has it.
    """
    is_plain = config.get('type', 'OptimWrapper') == 'OptimWrapper' and 'optimizer' in config
    if bfloat16 and is_plain and fast_dtype(device) == torch.bfloat16:
        config = dict(config) | mixed_precision(device)
    if config.get('paramwise_cfg'):
        config = dict(constructor='mmseg.QuietOptimWrapperConstructor') | config
    if config.get('type') == 'AmpOptimWrapper' and 'bfloat16' in str(config.get('dtype')):
        # bfloat16 needs no scale, and a scaler would skip every NaN gradient in silence.
        config = dict(loss_scale=dict(enabled=False)) | config
    optimizer = config.get('optimizer')
    is_adam = isinstance(optimizer, dict) and optimizer.get('type') in ('Adam', 'AdamW')
    # Older kernels refuse the strides that channels_last gives the gradients of 1×1 weights.
    if is_adam and device.type == 'cuda' and torch.__version__ >= '2.8':
        options = dict(config['optimizer'])
        if 'foreach' not in options:
            config = dict(config, optimizer=dict(fused=True) | options)
    return config


def adapt_state(state: dict, optim_wrapper: Any) -> None:
    """Lets a checkpoint's optimiser resume on a device other than the one that saved it."""
    if not state.get('loss_scaler'):
        state.pop('loss_scaler', None)
    for group in state.get('param_groups', ()):
        if 'fused' in group and isinstance(optim_wrapper, OptimWrapper):
            group['fused'] = optim_wrapper.defaults.get('fused')


def backward_outside_autocast() -> AbstractContextManager:
    """``torch.compile`` would trace backward passes under autocast, where evidence overflows."""
    has_choice = hasattr(tracing, 'backward_pass_autocast')  # an older torch has none
    return tracing.patch(backward_pass_autocast='off') if has_choice else nullcontext()
