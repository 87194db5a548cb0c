"""The mathematics of HESS as pure torch functions."""

from .dirichlet import (
    at_least_fp32,
    confidence,
    dirichlet_cross_entropy,
    probabilities,
    strength,
    uncertainty,
)
from .evidence import exp_evidence, project, relu_evidence, subset_shares
from .perturbation import box_masks, complementary_masks
from .resample import resize, resize_at_label

__all__ = [
    'at_least_fp32',
    'box_masks',
    'complementary_masks',
    'confidence',
    'dirichlet_cross_entropy',
    'exp_evidence',
    'probabilities',
    'project',
    'relu_evidence',
    'resize',
    'resize_at_label',
    'strength',
    'subset_shares',
    'uncertainty',
]
