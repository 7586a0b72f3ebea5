"""Georeferenced imagery, generated from maps and Sentinel-2.

Each command is the function of the same name here. Names load on first use, so the import is instant.
"""

import lazy_loader

__version__ = "0.2.0"

# The stub beside this file lists the public names, for editors and for this loader alike.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
