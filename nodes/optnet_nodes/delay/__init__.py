"""Delay models: a link's load per class in, delays and their derivatives out."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
