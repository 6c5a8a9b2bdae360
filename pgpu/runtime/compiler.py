"""A Numba pipeline that skips the redundant optimisation and code generation of callees.

An entry point links a copy of each callee's LLVM IR and optimises the result, and only that code
runs. Numba nevertheless optimises each callee, together with its own callees, and generates machine
code for it. It repeats this for each caller whose options differ, even options no callee inherits.

Only pgpu's entry points use this pipeline, so a user's own Numba functions compile as usual.
"""

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, StateDict
from numba.core.compiler_machinery import PassManager
from numba.core.targetconfig import ConfigStack

# The symbol prefixes of a function's CPython and C wrappers, and of its environment.
_WRAPPER_PREFIXES, _ENVIRONMENT_PREFIX = ("_ZN7cpython", "cfunc."), "_ZN08NumbaEnv"


class _LeanCodeLibrary(JITCodeLibrary):
    """The code of one function. If Numba renames an overridden method, the override is unused."""

    def _list_environments(self) -> list[str]:
        names = (variable.name for variable in self._final_module.global_variables)
        return [name for name in names if name.startswith(_ENVIRONMENT_PREFIX)]

    def _is_callee(self) -> bool:
        """Return whether this is a Python function that only compiled code can call."""
        names = (function.name for function in self._final_module.functions)
        has_wrapper = any(name.startswith(_WRAPPER_PREFIXES) for name in names)
        return not has_wrapper and bool(self._list_environments())

    def _optimize_final_module(self) -> None:
        if not self._is_callee():
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._is_callee():
            self._finalized = True
            self._get_module_for_linking()  # Caches a copy of the IR for the callers.
            # Generate only the globals in which Numba later stores its environment pointers.
            lines = (f'@"{name}" = common global ptr null' for name in self._list_environments())
            self._final_module: llvm.ModuleRef = llvm.parse_assembly("\n".join(lines))
        super()._finalize_final_module()


class LeanCompiler(Compiler):
    """A `pipeline_class` for entry points."""

    def define_pipelines(self) -> list[PassManager]:
        (pipeline,) = super().define_pipelines()
        run, codegen = pipeline.run, self.state.targetctx.codegen()

        def run_lean(state: StateDict) -> None:
            # Compiled callees are looked up by their caller's options, so use a callee's options.
            options = state.flags.copy()
            options.no_cpython_wrapper, options.release_gil = True, False
            # Numba holds its global compiler lock, so no other thread sees the replaced class.
            original_class, codegen._library_class = codegen._library_class, _LeanCodeLibrary
            try:
                with ConfigStack().enter(options):
                    run(state)
            finally:
                codegen._library_class = original_class

        pipeline.run = run_lean
        return [pipeline]
