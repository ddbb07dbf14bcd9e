"""Users' files in, plain containers out. Nothing here scores, and nothing is unpickled."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
