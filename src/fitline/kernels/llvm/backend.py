"""Numba as kernels use it: with a checked cache, a vector type, and a notice when it compiles."""

import hashlib
import logging
import operator
import pickle
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, event, registry
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import lower_builtin, models, register_model, type_callable

from fitline.kernels.llvm.pipeline import HelperCompiler, KernelCompiler
from fitline.kernels.llvm.processor import REGISTER_BYTES

__all__ = ["LANE", "WORD", "Vector", "cgutils", "dispatcher", "intrinsic", "ir", "type_of", "types"]

WORD = ir.IntType(64)
LANE = ir.IntType(32)


def dispatcher(function: Callable[..., Any], options: Mapping[str, Any]) -> Any:
    """The function, compiled or loaded from the cache for each kind of arguments that it meets."""
    jit = partial(
        numba.njit, function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    if options.get("no_cpython_wrapper"):
        return jit(pipeline_class=HelperCompiler)
    compiled = jit() if options["_nrt"] else jit(pipeline_class=KernelCompiler)
    # Numba would search every installed package for extensions, and import them.
    compiled._compilation_chain_init_hook = lambda: None
    with suppress(RuntimeError):  # No folder is writable.
        compiled._cache = _QuickCache(function)
    return compiled


def awaits_caching(compiled: Any) -> bool:
    """Whether a dispatcher has a cache, and no code either there or in memory."""
    store = compiled._cache
    return not compiled.overloads and isinstance(store, _QuickCache) and store.is_empty()


def compile_quietly(compiled: Any, arguments: Sequence[Any]) -> None:
    """Compile for arguments like these, without running, and leave the notice to others."""
    _notice.said = True
    compiled.compile(tuple(map(numba.typeof, arguments)))


def intrinsic(signature_of: Callable[..., Any], emit: Callable[..., Any]) -> Any:
    """See `compiler.instruction`."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *map(partial(_unwrapped, context, builder), signature.args, values))

    @wraps(emit)  # Numba reads the arguments' names.
    def define(typing: Any, *kinds: Any) -> Any:
        return (signature := signature_of(*kinds)) and (signature, code)

    return extending.intrinsic(prefer_literal=True)(define)


def _unwrapped(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == types.none:
        return None
    if isinstance(kind, types.Buffer):
        return context.make_array(kind)(context, builder, value)
    if isinstance(kind, types.BaseNamedTuple):
        return kind.instance_class
    if isinstance(kind, types.BaseTuple):
        return cgutils.unpack_tuple(builder, value)
    return kind.literal_value if isinstance(kind, types.IntegerLiteral) else value


def type_of(function: Any) -> Any:
    """Numba's type for a dispatcher or an intrinsic, even one made in the midst of compiling."""
    context = registry.cpu_target.typing_context
    context.refresh()
    return context.resolve_value_type(function)


class Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


register_model(Vector)(_VectorModel)


def _lanewise(function: Any, method: str) -> None:
    def typer(a: Any, b: Any) -> Any:
        return a if isinstance(a, Vector) and a == b else None

    type_callable(function)(lambda context: typer)
    lower_builtin(function, Vector, Vector)(
        lambda context, builder, signature, values: getattr(builder, method)(*values)
    )


for _name, _method in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"):
    _lanewise(getattr(operator, _name), _method)
    _lanewise(getattr(operator, f"i{_name}"), _method)


@cache
def _source_of_all_kernels() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return f"{digest} {REGISTER_BYTES}"


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Gives back only the very code that was saved for a key, as any other would crash.

    An index can name a file with other code when writing stopped between the two.
    """

    def _load_index(self) -> Any:
        with suppress(Exception):  # Unpickling damaged bytes can raise anything.
            return dict(super()._load_index())
        return {}

    def save(self, key: Any, code: Any) -> None:
        content = self._dump((self._source_stamp, key, code))
        super().save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, content = super().load(key)
            if checksum == zlib.crc32(content):
                if b"NRT_" in content:  # Numba's allocator, which takes 20 ms to build.
                    rtsys.initialize(registry.cpu_target.target_context)
                *saved_for, code = pickle.loads(content)
                return code if saved_for == [self._source_stamp, key] else None
        return None


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing all that compiling needs, which takes 0.3 s."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba looks only at a kernel's own file, and would keep old code for those it calls.
        stamp = _source_of_all_kernels()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def is_empty(self) -> bool:
        return not self._cache_file._load_index()

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk or a read-only file: the next run compiles again.
            self._save_overload(signature, compiled)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says why the first run is slow. What later jobs add to its kernels is short, and unsaid."""

    said = False

    def on_start(self, started: Any) -> None:
        if self.said or not started.data["dispatcher"].py_func.__module__.startswith("fitline."):
            return
        self.said = True
        try:
            mark = Path(_QuickCache(dispatcher).cache_path, "announced")
            if mark.exists() and mark.read_bytes() == _source_of_all_kernels().encode():
                return
            mark.write_bytes(_source_of_all_kernels().encode())
            after = "Later runs reuse them."
        except (RuntimeError, OSError):
            after = "To keep them for later runs, set NUMBA_CACHE_DIR to a writable folder."
        logging.getLogger("fitline").warning(
            "Compiling fitline's kernels, which takes about 3 to 7 seconds. %s", after
        )

    def on_end(self, ended: Any) -> None:
        pass


_notice = _CompileNotice()
event.register("numba:compile", _notice)
