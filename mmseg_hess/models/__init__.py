from .backbones import DINOv2, PretrainedResNet, Xception65
from .balance import RareClassSampler
from .evidence import ExclusiveEvidence, HyperEvidenceProjector
from .filters import SoftmaxFilter, UncertaintyFilter
from .heads import EvidentialDecodeHead, UniMatchDeepLabHead, UniMatchDPTHead
from .losses import DirichletCELoss
from .ohem import OHEMCELoss, OHEMDirichletLoss
from .segmentors import EvidentialTTAModel, EvidentialUniMatch, RecipeEncoderDecoder, UniMatch

__all__ = [
    'DINOv2',
    'DirichletCELoss',
    'EvidentialDecodeHead',
    'EvidentialTTAModel',
    'EvidentialUniMatch',
    'ExclusiveEvidence',
    'HyperEvidenceProjector',
    'OHEMCELoss',
    'OHEMDirichletLoss',
    'PretrainedResNet',
    'RareClassSampler',
    'RecipeEncoderDecoder',
    'SoftmaxFilter',
    'UncertaintyFilter',
    'UniMatch',
    'UniMatchDPTHead',
    'UniMatchDeepLabHead',
    'Xception65',
]
