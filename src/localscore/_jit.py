"""The one way that kernels are compiled: serial, without the GIL, cached where possible."""

import contextlib
import functools
import gc
import logging
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import codegen, compiler

_F = TypeVar("_F", bound=Callable[..., Any])
_REORDER = {"reassoc", "contract", "nsz"}


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4, "little")


def _guard(files: Any) -> None:
    """Make numba pass over a damaged cache file, whose machine code could crash the process."""
    dump, load_data, load_index = files._dump, files._load_data, files._load_index

    def checked_data(name: str) -> Any:
        data = Path(files._data_path(name)).read_bytes()
        return load_data(name) if data[-4:] == _checksum(data[:-4]) else None

    def checked_index() -> Any:
        try:
            return load_index()
        except Exception:  # A damaged pickle can raise anything.
            return {}

    files._dump = lambda value: (data := dump(value)) + _checksum(data)
    files._load_data, files._load_index = checked_data, checked_index


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A kernel as Python calls it. The wrapper that unpacks its arguments is left unoptimised."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith("_ZN7cpython") and not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class _CalleeLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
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
    library: type = _Library

    def compile_extra(self, function: Any) -> Any:
        _announce()
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # Searching numba's many objects for garbage takes an eighth of the time.
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class _CalleeCompiler(_Compiler):
    library = _CalleeLibrary

    def define_pipelines(self) -> Any:
        # Given as an option, this would make numba compile its own functions a second time.
        self.state.flags.no_cpython_wrapper = True
        return super().define_pipelines()


@functools.cache
def _announce() -> None:
    logging.getLogger("localscore").info("Compiling for this processor; later runs reuse the code.")


def _compile(function: _F, **options: Any) -> _F:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    jit = functools.partial(numba.njit, function, pipeline_class=_Compiler, **options)
    try:
        compiled = jit(cache=True)
        _guard(compiled._cache._cache_file)
    except (RuntimeError, AttributeError):  # No folder is writable, or numba's cache has changed.
        compiled = jit()
    if not numba.config.DISABLE_JIT:
        callee = jit(pipeline_class=_CalleeCompiler)
        compiled.get_overload = callee.get_overload
        # A constant argument would otherwise get a version of its own.
        compiled.get_call_template = lambda kinds, named: callee.get_call_template(
            tuple(map(numba.types.unliteral, kinds)), named
        )
    return cast(_F, compiled)


# A child forked in the middle of another thread's compiling would wait for it for ever.
with contextlib.suppress(AttributeError):
    _LOCK = numba.core.compiler_lock.global_compiler_lock
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


def kernel(function: _F) -> _F:
    """Compile with strict IEEE arithmetic."""
    return _compile(function, fastmath=False)  # Unless stated, a caller's setting is inherited.


def inner_kernel(function: _F) -> _F:
    """Compile a kernel that allocates nothing, without numba's reference counts.

    In a short, often-called kernel, counting references to its arrays costs more than its work.
    Sums may be reordered, as in ``summing_kernel``.
    """
    return _compile(function, _nrt=False, fastmath=_REORDER)


def summing_kernel(function: _F) -> _F:
    """Compile with sums free to be reordered, so they vectorise. NaN and infinity still work."""
    return _compile(function, fastmath=_REORDER)
