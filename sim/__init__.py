"""Monte Carlo simulation: models that draw data sets, and sweeps over their parameters."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
