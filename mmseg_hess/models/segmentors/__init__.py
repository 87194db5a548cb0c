from .evidential_unimatch import EvidentialUniMatch
from .tta import EvidentialTTAModel
from .unimatch import UniMatch

__all__ = ['EvidentialTTAModel', 'EvidentialUniMatch', 'UniMatch']
