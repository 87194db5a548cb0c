from .evidential_unimatch import EvidentialUniMatch
from .recipe import RecipeEncoderDecoder
from .tta import EvidentialTTAModel
from .unimatch import UniMatch

__all__ = ['EvidentialTTAModel', 'EvidentialUniMatch', 'RecipeEncoderDecoder', 'UniMatch']
