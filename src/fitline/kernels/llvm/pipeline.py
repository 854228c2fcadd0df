"""Numba's compiler, less the work that gives a kernel nothing.

Numba optimises each function three times and makes machine code of it, and then does so again
within each of its callers. Here a kernel and all its helpers are optimised together, once.
"""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import IRLegalization, NopythonRewrites

# The first fuses expressions of whole arrays, and the second marks where to free arrays.
_FOR_ALLOCATING = (NopythonRewrites, IRLegalization)


class _KernelCode(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _HelperCode(_KernelCode):
    """Waits, as it was written, to be linked into a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCompiler(Compiler):  # type: ignore[misc]
    """For code that allocates nothing. Counts of references take Numba's other passes to prune."""

    code = _KernelCode

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0] not in _FOR_ALLOCATING]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.code(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # Compiling makes millions of objects, and keeps most of them to its end.
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class HelperCompiler(KernelCompiler):
    """For code that only kernels call."""

    code = _HelperCode

    def compile_extra(self, function: Any) -> Any:
        self.state.flags.no_compile = True
        compiled = super().compile_extra(function)
        code = compiled.library
        # Callers find a function by its entry point. A helper has none, so a built-in stands in.
        entry_point = code.__dir__
        self.state.targetctx.insert_user_function(entry_point, compiled.fndesc, [code])
        return compiled._replace(entry_point=entry_point)
