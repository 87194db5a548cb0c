from .backbones import DINOv2, PretrainedResNet
from .evidence import ExclusiveEvidence, HyperEvidenceProjector
from .filters import SoftmaxFilter, UncertaintyFilter
from .heads import EvidentialDecodeHead, UniMatchDeepLabHead, UniMatchDPTHead
from .losses import DirichletCELoss
from .segmentors import EvidentialTTAModel, EvidentialUniMatch, UniMatch

__all__ = [
    'DINOv2',
    'DirichletCELoss',
    'EvidentialDecodeHead',
    'EvidentialTTAModel',
    'EvidentialUniMatch',
    'ExclusiveEvidence',
    'HyperEvidenceProjector',
    'PretrainedResNet',
    'SoftmaxFilter',
    'UncertaintyFilter',
    'UniMatch',
    'UniMatchDPTHead',
    'UniMatchDeepLabHead',
]
