from .deeplab import UniMatchDeepLabHead
from .dpt import UniMatchDPTHead
from .evidential import EvidentialDecodeHead

__all__ = ['EvidentialDecodeHead', 'UniMatchDPTHead', 'UniMatchDeepLabHead']
