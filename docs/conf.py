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
smartquotes_action = "D"  # Dashes only: quotes around a value are code.

default_role = "py:obj"
autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_preserve_defaults = True
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
strip_signature_backslash = True  # Keeps the underscore of lambda_ and coef_.


def _heading(thing):
    if not isinstance(thing, type):
        return "Functions"
    if issubclass(thing, Exception):
        return "Errors and warnings"
    return "Estimators" if issubclass(thing, BaseEstimator) else "Results"


def _own_members(kind):
    """The public methods and properties of a class, without those that a library gave it."""
    bases = [base for base in kind.__mro__ if base.__module__.startswith("fitline.")]
    names = {name for base in bases for name in vars(base) if not name.startswith("_")}
    routing = {name for name in names if name.endswith(("_request", "_routing"))}
    return sorted(names.difference(routing, getattr(kind, "_fields", ())))


# Sphinx would not find the names by itself, because they load on first use.
_public = {
    module.__name__: {n: thing for n in module.__all__ if callable(thing := getattr(module, n))}
    for module in (fitline, fitline.plots)
}
autosummary_context = {
    "headings": {
        module: {name: _heading(thing) for name, thing in things.items()}
        for module, things in _public.items()
    },
    "own_members": {
        n: _own_members(c) for n, c in _public["fitline"].items() if isinstance(c, type)
    },
}
