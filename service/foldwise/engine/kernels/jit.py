"""The Numba decorators that every kernel is written with. Importing this module loads Numba."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from foldwise.engine.kernels.loading import KernelNotCompiled, may_compile

# Every array is made by the caller, so compiled code needs no reference counts (`_nrt`).
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_INLINED: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
_KERNEL_IMPORT = re.compile(rf"^from {__package__}\.(\w+) import", re.MULTILINE)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper into its callers. Passing it many arrays would cost more than most do."""
    return numba.njit(**_OPTIONS, **_INLINED)(function)


def inlined_in_any_order(function: Callable[..., Any]) -> Any:
    """`inlined`, for a helper whose sums may round in any way, and so can run on vectors."""
    return numba.njit(**_OPTIONS, **_INLINED, fastmath={"reassoc"})(function)


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep it in Numba's cache on disk."""
    # Numba notices changes to the function's own file alone, and names cache files after
    # `__qualname__`. The digest makes it compile again when a shared helper has changed.
    function.__qualname__ += "_" + _digest(function.__module__.rpartition(".")[2])[:12]
    return numba.njit(cache=True, **_OPTIONS)(function)


def _digest(module: str) -> str:
    """A hash of a kernel's source, and of the modules of this package that it imports from."""
    source = Path(__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
    imported = [_digest(name) for name in _KERNEL_IMPORT.findall(source) if name != "loading"]
    return hashlib.sha256("".join([source, *imported]).encode()).hexdigest()


class _CompilationGuard(event.Listener):
    """Stops Numba from compiling a kernel inside a search. Loading from its cache is no event."""

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if str(function.__module__).startswith(f"{__package__}.") and not may_compile.get():
            raise KernelNotCompiled(f"{function.__name__} is not compiled for these types.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompilationGuard())
