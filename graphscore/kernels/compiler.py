"""numba compilers that skip LLVM's work on code that never runs, or runs once per call."""

from collections.abc import Callable
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelLibrary(JITCodeLibrary):
    def add_ir_module(self, ir_module: Any) -> None:
        """Add `ir_module`, and disable optimization of the wrapper that unboxes the arguments."""
        if ir_module.name == "wrapper":
            for function in ir_module.functions:
                if not function.is_declaration:
                    function.attributes.add("noinline")  # `optnone` requires it
                    function.attributes.add("optnone")
        super().add_ir_module(ir_module)


class _SubroutineLibrary(JITCodeLibrary):
    def _finalize_final_module(self) -> None:
        """Keep a copy of the IR for callers to link, and emit only the global variables."""
        self._finalized = True
        self._get_module_for_linking()
        for function in list(self.get_defined_functions()):
            function.linkage = "available_externally"
        super()._finalize_final_module()


class KernelCompiler(Compiler):
    """Compiles a function that Python calls."""

    _library_type: type = _KernelLibrary

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        """Compile `func` into a new library of `_library_type`."""
        self.state.library = self._library_type(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class SubroutineCompiler(KernelCompiler):
    """Compiles a function that only kernels call. Each has its own copy of the machine code."""

    _library_type = _SubroutineLibrary
