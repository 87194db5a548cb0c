from .dinov2 import DINOv2
from .resnet import PretrainedResNet

__all__ = ['DINOv2', 'PretrainedResNet']
