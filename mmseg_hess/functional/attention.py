"""Attention from oneDNN's products. torch's fused kernel uses MKL's, in bfloat16 too."""

import math
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from .onednn import prefers_onednn, product
from .precision import fast_dtype, is_cpu_autocast

_QUERIES = 512  # at a time, so that their weights stay in the cache
_MIN_TOKENS = 400
_MAX_THREADS = 4  # share one head here, whereas the fused kernel gives each its own


def attention(query: Tensor, key: Tensor, value: Tensor, *more: Any, **options: Any) -> Tensor:
    """``F.scaled_dot_product_attention`` of ``(B, heads, N, C)``, to rounding."""
    is_plain = not more and all(
        x is None or (name in ('dropout_p', 'is_causal') and not x) for name, x in options.items()
    )
    if is_plain and _suits_onednn(query, key, value):
        return _Attention.apply(query, key, value)
    return F.scaled_dot_product_attention(query, key, value, *more, **options)


def _suits_onednn(query: Tensor, key: Tensor, value: Tensor) -> bool:
    return (
        prefers_onednn(query.device)
        and torch.get_num_threads() <= _MAX_THREADS
        and query.dim() == 4
        and query.shape == key.shape == value.shape
        and query.shape[2] >= _MIN_TOKENS
        and {query.dtype, key.dtype, value.dtype}
        == {fast_dtype('cpu') if is_cpu_autocast() else torch.float32}
    )


class _Attention(torch.autograd.Function):
    """Never holds all weights: the backward pass computes them again."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        output = _heads_innermost(inputs[0])
        for head, queries, keys, values in _heads(*inputs):
            for rows in _blocks(queries):
                weights = product(queries[rows], keys).softmax(1)
                output[head][rows] = product(weights, values.T)
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        inputs = ctx.saved_tensors
        of_query, of_key, of_value = map(_heads_innermost, inputs)
        scale = gradient.shape[-1] ** -0.5
        for head, queries, keys, values in _heads(*inputs):
            pull, sums = gradient[head].contiguous(), torch.zeros(2, *keys.T.shape)
            for rows in _blocks(queries):
                weights = product(queries[rows], keys).softmax(1)
                of_weights = product(pull[rows], values)
                of_scores = torch._softmax_backward_data(of_weights, weights, 1, weights.dtype)
                of_query[head][rows] = scale * product(of_scores, keys.T)
                sums[0] += product(queries[rows].T, of_scores.T)
                sums[1] += product(pull[rows].T, weights.T)
            of_key[head], of_value[head] = sums.mT
        return of_query, of_key, of_value


def _heads(query: Tensor, key: Tensor, value: Tensor) -> Iterator[tuple]:
    """Each head's index, and its scaled queries, keys and values ``(N, C)``."""
    for image, heads in enumerate(zip(query, key, value, strict=True)):
        for head, (queries, keys, values) in enumerate(zip(*heads, strict=True)):
            # Centring changes no weight, and leaves smaller scores for bfloat16 to round.
            centred = keys - keys.mean(0)
            yield (image, head), queries * keys.shape[1] ** -0.5, centred, values.contiguous()


def _blocks(queries: Tensor) -> Iterator[slice]:
    """Of nearly equal size, so that the last is not a small remainder."""
    count = math.ceil(len(queries) / _QUERIES)
    size = math.ceil(len(queries) / count)
    return (slice(start, start + size) for start in range(0, len(queries), size))


def _heads_innermost(like: Tensor) -> Tensor:
    """An empty ``(B, heads, N, C)`` whose heads the caller can join without a copy."""
    return torch.empty_permuted(like.shape, (0, 2, 1, 3), dtype=like.dtype)
