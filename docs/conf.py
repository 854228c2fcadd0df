"""Sphinx's settings. A new page in docs/, or a new public name, shows without a change here."""

from sklearn.base import BaseEstimator

import fitline

project = "fitline"
release = fitline.__version__
extensions = ["myst_parser", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

html_theme = "furo"
html_title = f"fitline {release}"
html_show_copyright = False
html_copy_source = False
templates_path = exclude_patterns = ["reference/templates"]
myst_heading_anchors = 4
smartquotes = False  # They would turn the -- of an option into a dash.

default_role = "py:obj"
autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_preserve_defaults = True
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
autosummary_ignore_module_all = False


def _own_members(name):
    """The public methods and properties of a class, without those that a library gave it."""
    bases = [c for c in getattr(fitline, name).__mro__ if c.__module__.startswith("fitline.")]
    fields = getattr(bases[0], "_fields", ())
    names = {name for base in bases for name in vars(base) if not name.startswith("_")}
    return sorted(names.difference(fields))


_classes = {n: c for n in fitline.__all__ if isinstance(c := getattr(fitline, n), type)}
autosummary_context = {
    "estimators": [name for name, kind in _classes.items() if issubclass(kind, BaseEstimator)],
    "own_members": {name: _own_members(name) for name in _classes},
}
