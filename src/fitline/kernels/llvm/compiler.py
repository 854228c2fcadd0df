"""Turns a Python loop into a cached, serial kernel that releases the GIL.

Kernels are serial because Numba's own threading does not survive a fork or two Python threads;
`fitline.execution.threads` runs them side by side.

Importing a kernel does not import Numba; its first call does. So a job that calls none, such as
predicting from a linear model, starts quickly and runs where Numba cannot.
"""

from collections.abc import Callable
from functools import partial, update_wrapper
from operator import attrgetter
from typing import Any, TypeVar, cast

from fitline.arrays import Array
from fitline.kernels import llvm

F = TypeVar("F", bound=Callable[..., Any])
A = TypeVar("A", bound=Array)


class _Deferred:
    """Stands for `built`, what Numba makes of a function, which is made on first use."""

    def __init__(self, build: Callable[[Any], Any], function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._build = partial(build, function)

    def __getattr__(self, name: str) -> Any:
        if name != "built":
            raise AttributeError(name)
        # Numba takes a lock of its own, so here is none: of two threads, the first one's stays.
        return vars(self).setdefault(name, self._build())

    __call__ = property(attrgetter("built"))  # Unlike a method, it adds no frame to each call.

    @property
    def _numba_type_(self) -> Any:
        """How Numba sees it when a kernel calls it."""
        return llvm.type_of(self.built)

    def __reduce__(self) -> str:
        return str(vars(self)["__qualname__"])


def _compiled(function: F, **options: Any) -> F:
    return cast(F, _Deferred(lambda own: llvm.dispatcher(own, {"_nrt": False} | options), function))


def instruction(signature_of: Callable[..., Any]) -> Callable[[Any], Callable[..., Any]]:
    """Make a function for kernels from one that writes its code with LLVM's builder.

    `signature_of` maps the types of the arguments to a signature, or to `None` if they will not
    do. The arguments then come as LLVM's values, but an array as its fields, a tuple as a list, a
    named tuple as its class, and a constant integer or `None` as itself.
    """
    return lambda emit: _Deferred(lambda own: llvm.intrinsic(signature_of, own), emit)


_REORDER = {"reassoc", "contract"}


def kernel(function: F) -> F:
    """Compile with strict IEEE arithmetic, as compensated sums need.

    It cannot allocate, and so counts no references to the arrays that it uses.
    """
    return _compiled(function)


def vector_kernel(function: F) -> F:
    """A `kernel` with leave to reorder and fuse sums. Tests for NaN still work."""
    return _compiled(function, fastmath=_REORDER)


def allocating_kernel(function: F) -> F:
    """A `kernel` that may make arrays, which is slower to compile."""
    return _compiled(function, _nrt=True)


def helper(function: F) -> F:
    """A `vector_kernel` that only kernels may call, which is quicker to compile."""
    return _compiled(function, fastmath=_REORDER, no_cpython_wrapper=True, forceinline=False)


def inlined(function: F) -> F:
    """A `helper` that is copied into each caller."""
    return _compiled(function, fastmath=_REORDER, no_cpython_wrapper=True, forceinline=True)


def strict_helper(function: F) -> F:
    """A `helper` with the arithmetic of a `kernel`."""
    return _compiled(function, no_cpython_wrapper=True)


def built(kernel: Callable[..., Any]) -> Any:
    """Numba's dispatcher for a kernel."""
    return cast(_Deferred, kernel).built


def read_only(array: A) -> A:
    """A read-only view, so that writable and read-only input share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view
