"""TransFIRA: how recognizable each sample is to an encoder, and templates built on that.

Names load on first use, from the list in ``__init__.pyi``. Only those that work on images
need PyTorch or ONNX Runtime.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
