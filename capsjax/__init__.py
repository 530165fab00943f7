"""Capsule networks for speech emotion recognition in JAX, ten seeds at once."""

import lazy_loader

# Each name in the stub is imported on first use, so that `capsjax --help` need not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
