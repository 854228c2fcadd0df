"""Kernels that allocate nothing, and so need not count references to the arrays they pass on."""

from collections.abc import Callable
from typing import Any, TypeVar

from fitline.kernels.compiler import _compiler

F = TypeVar("F", bound=Callable[..., Any])

_BARE = {"no_cfunc_wrapper": True, "_nrt": False, "fastmath": {"reassoc", "contract"}}


def bare_kernel(function: F) -> F:
    return _compiler(**_BARE)(function)


def helper(function: F) -> F:
    """For a function that only kernels call."""
    return _compiler(**_BARE, no_cpython_wrapper=True)(function)


def inlined(function: F) -> F:
    return _compiler(**_BARE, no_cpython_wrapper=True, forceinline=True)(function)
