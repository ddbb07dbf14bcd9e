"""Work that numba's compiler can leave out for our kernels. This leans on its internals.

Left alone, it makes machine code and a Python wrapper for every kernel, even one that only other
kernels call, and then compiles that kernel again inside each caller. It also readies the whole
compiler before it looks in its cache.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import types
from numba.core import codegen, compiler
from numba.core.runtime import rtsys


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel as Python calls it. The wrapper that unpacks its arguments is left unoptimised."""

    counts_references = True

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython") and not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """This early pass only helps to cancel reference counts. The full one repeats the rest."""
        module.data_layout = self._codegen._data_layout
        if self.counts_references:
            super()._optimize_functions(module)


class _CalleeLibrary(_Library):
    """A kernel as others call it. They link it in, and only their copy becomes machine code."""

    def _optimize_final_module(self) -> None:
        """Leave that to the callers."""

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # The callers' copy is made here, and kept.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    library = _Library

    def compile_extra(self, function: Any) -> Any:
        library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library, library.counts_references = library, self.state.flags.nrt
        library.enable_object_caching()
        return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        """A kernel that allocates nothing has no array expressions or closures to rewrite."""
        (pipeline,) = super().define_pipelines()
        if not self.state.flags.nrt:
            idle = ("nopython_rewrites", "inline_closure_likes")
            pipeline.passes = [step for step in pipeline.passes if step[0].name() not in idle]
            pipeline.finalize()
        return [pipeline]


class _CalleeCompiler(_Compiler):
    library = _CalleeLibrary

    def define_pipelines(self) -> Any:
        # Given as an option, this would make numba compile its own functions a second time.
        self.state.flags.no_cpython_wrapper = True
        return super().define_pipelines()


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """A kernel from the cache. numba would first import all that it needs only to compile."""
    rtsys.initialize(context)
    with cache._guard_against_spurious_io_errors():
        return cache._load_overload(signature, context)


def shortened(jit: Callable[..., Any], **options: Any) -> Any:
    """What ``jit(**options)`` gives, with a lighter twin that other kernels call in its place."""
    kernel, callee = jit(pipeline_class=_Compiler, **options), jit(pipeline_class=_CalleeCompiler)
    if options.get("cache"):
        kernel._cache.load_overload = partial(_load, kernel._cache)
    kernel.get_overload = callee.get_overload
    # A constant argument would otherwise get a version of its own.
    kernel.get_call_template = lambda kinds, named: callee.get_call_template(
        tuple(map(types.unliteral, kinds)), named
    )
    return kernel
