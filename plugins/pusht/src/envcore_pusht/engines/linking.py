"""Compiles a kernel and all that it calls as one program.

Numba optimises each function, and makes machine code for it, and then does both again in each of
its callers. Here a callee is only translated, and LLVM sees it once, inside the kernel.
This uses Numba's private names, so `jit` imports it only on the version that it was written for.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import compiler, typed_passes, types, untyped_passes
from numba.core.base import BaseContext
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.lazy import collector_paused


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """A library that holds one function's LLVM code, not yet optimised or made machine code."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True


class _Whole(_Part):
    """A kernel's library, which links in all of its parts and optimises them together, once."""

    def finalize(self) -> None:
        module, libraries = self._final_module, list(dict.fromkeys(self._linking_libraries))
        own = {symbol.name for symbol in _defined_in(module)}
        for library in libraries:
            if isinstance(library, _Part):
                module.link_in(library._final_module, preserve=True)
                libraries += dict.fromkeys(
                    one for one in library._linking_libraries if one not in libraries
                )
        for library in libraries:
            if not isinstance(library, _Part):  # Numba's own, of which only what is used is linked
                module.link_in(library._get_module_for_linking(), preserve=True)
        for symbol in _defined_in(module):
            if symbol.name not in own:
                symbol.linkage = llvm.Linkage.internal
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = False  # it would only add to the wait
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(module, builder)
        self._finalize_final_module()


def _defined_in(module: llvm.ModuleRef) -> list[Any]:
    return [one for one in (*module.functions, *module.global_variables) if not one.is_declaration]


class _Lean(compiler.CompilerBase):  # type: ignore[misc]
    """Numba's compiler, without the passes for features that we never use, such as closures."""

    def define_pipelines(self) -> Any:
        manager = PassManager("lean")
        for one in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.IRLegalization,
            typed_passes.AnnotateTypes,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(one)
        manager.finalize()
        return [manager]


class WholeProgram(_Lean):
    """The `pipeline_class` that compiles a kernel and its callees as one program."""

    def define_pipelines(self) -> Any:
        """Use the lean passes, with a library that links the callees in."""
        self.state.library = _Whole(self.state.targetctx.codegen(), self.state.func_id.func_name)
        self.state.library.enable_object_caching()
        return super().define_pipelines()

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """Compile a function while the garbage collector is paused."""
        with collector_paused():
            return super().compile_extra(function)


def register_part(
    function: Callable[..., Any], options: OptionDict, is_apart: bool = False
) -> None:
    """Let kernels call a function, which must raise nothing. `options` are as for `njit`."""

    @functools.cache
    def translated(*arguments: Any) -> Any:
        flags, context = compiler.Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, options)
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _Part(context.codegen(), function.__name__)
        pipeline = _Lean(cpu_target.typing_context, context, library, arguments, None, flags, {})
        part = pipeline.compile_extra(function)
        if is_apart:
            code = library._final_module.get_function(part.fndesc.mangled_name)
            code.add_function_attribute("noinline")
        return part

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return translated(*map(types.unliteral, arguments)).signature

    def call(
        context: BaseContext,
        builder: ir.IRBuilder,
        signature: Signature,
        arguments: Sequence[ir.Value],
    ) -> ir.Value:
        part = translated(*signature.args)
        context.add_linking_libs([part.library])
        return context.call_internal_no_propagate(builder, part.fndesc, signature, arguments)[1]

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)
