"""Regression for Python and the command line.

Start with `fit`, which compares models of one column of a table. The estimators are classes in
scikit-learn's style. Each name loads on first use, so importing is instant.
"""

import lazy_loader

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
