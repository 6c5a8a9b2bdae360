"""Grow ensembles of planar, Apollonian and power-law networks, and measure them."""

import lazy_loader

__version__ = "0.3.0"

# Each name in `__init__.pyi` loads on first use, so `import pgpu` imports neither Numba nor pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
