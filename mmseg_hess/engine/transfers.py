"""Moving batches to a GPU and figures back, without waiting for it once for each tensor."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmengine.structures import BaseDataElement
from mmseg.models import SegDataPreProcessor
from torch import Tensor, nn

from ..functional.upload import uploaded

_SWAP_FLAGS = ('channel_conversion', '_channel_conversion')  # by the version of MMSeg


def upload_without_waiting(model: nn.Module) -> None:
    """MMSeg's preprocessor waits for each tensor, and for each image's list of channels too."""
    for module in model.modules():
        if type(module) is SegDataPreProcessor and not hasattr(module, 'swaps_early'):
            swaps = any(getattr(module, flag, False) for flag in _SWAP_FLAGS)
            vars(module).update(dict.fromkeys(_SWAP_FLAGS, False), swaps_early=swaps)
            module.register_forward_pre_hook(_upload_and_swap)


def _upload_and_swap(preprocessor: Any, arguments: tuple) -> tuple:
    moved = iter(uploaded(list(_tensors(arguments[0])), preprocessor.device))
    data = _with_tensors(arguments[0], moved)
    if preprocessor.swaps_early:
        data['inputs'] = [x.flip(0) if len(x) == 3 else x for x in data['inputs']]
    return data, *arguments[1:]


def _tensors(data: Any) -> Iterator[Tensor]:
    if isinstance(data, Tensor):
        yield data
    elif isinstance(data, BaseDataElement | Mapping | list):
        for item in data if isinstance(data, list) else data.values():
            yield from _tensors(item)


def _with_tensors(data: Any, tensors: Iterator[Tensor]) -> Any:
    """A copy of a batch that takes ``tensors`` in the order of ``_tensors``."""
    if isinstance(data, Tensor):
        return next(tensors)
    if isinstance(data, BaseDataElement):
        return data.new(**_with_tensors(dict(data.items()), tensors))
    if isinstance(data, Mapping):
        return {key: _with_tensors(value, tensors) for key, value in data.items()}
    return [_with_tensors(item, tensors) for item in data] if isinstance(data, list) else data


class ReadOnceHook(Hook):
    """Brings all figures of a step to the host together, before other hooks read them singly."""

    priority = 'HIGHEST'

    def after_train_iter(self, runner: Runner, batch_idx: int, outputs: Any, **_: Any) -> None:
        keys = [key for key, x in (outputs or {}).items() if isinstance(x, Tensor) and not x.is_cpu]
        if keys:
            figures = torch.stack([outputs[key].detach().float().reshape(()) for key in keys])
            outputs.update(zip(keys, figures.cpu(), strict=True))
