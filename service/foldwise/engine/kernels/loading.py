"""Loads each compiled kernel once it is worth it, is in Numba's cache, and equals scikit-learn.

A kernel is a module of this package, listed in `KERNELS`. It has a `self_check()`, which calls
every entry point with the types that searches use, on a tiny input, and raises unless the results
are scikit-learn's. That one call is how it is compiled, loaded and checked.
"""

import platform
import subprocess
import sys
import threading
from contextlib import suppress
from contextvars import ContextVar
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import IO

from foldwise.engine.capture_warnings import capture_warnings
from foldwise.engine.fast_paths import report_failure

# Elsewhere compilers fuse multiplications with additions, and ties could fall differently.
SUPPORTED = platform.machine().lower() in ("x86_64", "amd64")

_SECONDS_TO_LOAD = 0.5  # about what importing Numba and reading its cache cost a process
_SECONDS_TO_LOAD_ANOTHER = 0.1

may_compile = ContextVar("may_compile", default=False)


class KernelNotCompiled(RuntimeError):
    """A kernel was called where compiling is not allowed, and Numba's cache does not have it."""


class KernelLoader:
    """One kernel's state in this process. Results are the same with or without the kernel."""

    def __init__(self, name: str, entry_points_in: str | None = None, library: str = "") -> None:
        self.library = library  # an optional one that the kernel stands in for, and imports
        self.available = SUPPORTED and (not library or find_spec(library) is not None)
        self.name, self.path = name, f"kernel.{name}"
        self.source = Path(__file__).with_name(f"{entry_points_in or name}.py")
        self.module: ModuleType | None = None
        self._failed = not self.available
        self._stock_seconds = 0.0
        self._compiler: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def for_work(self, stock_seconds: float) -> ModuleType | None:
        """The kernel's module if it can be used now, for work that would take about so long.

        It is loaded once such work adds up to the cost of loading. It is never compiled here:
        another process is started for that, and the answer is None until it has finished.
        """
        with self._lock:
            self._stock_seconds += stock_seconds
            has_numba = any(kernel.module for kernel in KERNELS.values())
            cost = _SECONDS_TO_LOAD_ANOTHER if has_numba else _SECONDS_TO_LOAD
            if self._stock_seconds >= cost and not self.load():
                self._start_compiler()
        return self.module

    def load(self) -> bool:
        """Load and check the kernel, or give it up. False if it needs a compiler started."""
        compiling = self._compiler is not None and self._compiler.poll() is None
        if self.module or self._failed or compiling:
            return True
        try:
            module = import_module(f"{__package__}.{self.name}")
            with capture_warnings():
                module.self_check()
        except Exception as error:
            # Once our compiler has ended and left nothing in the cache, that is a failure too.
            if isinstance(error, KernelNotCompiled) and not self._compiler:
                return False
            self._failed = True
            report_failure(self.path, error)
        else:
            self.module = module
        return True

    def compile(self, locked: bool = False) -> None:
        """Compile the kernel in this process, unless Numba's cache has it, and load it.

        A lock on the source file lets one process compile while others wait. `locked` says that
        this process has inherited the lock.
        """
        with self.source.open() as source:
            if not locked:
                _lock_file(source, wait=True)
            allowed = may_compile.set(True)
            self.load()
            may_compile.reset(allowed)

    def _start_compiler(self) -> None:
        """Start a compiler, which holds the lock as its standard input, unless one is at work."""
        with self.source.open() as source, suppress(BlockingIOError):
            _lock_file(source, wait=False)
            command = [sys.executable, "-P", "-m", str(__package__), self.name]
            self._compiler = subprocess.Popen(command, stdin=source)


def _lock_file(file: IO[str], wait: bool) -> None:
    import fcntl  # which Windows lacks

    fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))


KERNELS = {
    kernel.name: kernel
    for kernel in (
        KernelLoader("counting"),
        KernelLoader("regression_trees"),
        KernelLoader("gradient_boosting"),
        KernelLoader("histogram_boosting", entry_points_in="histogram_trees"),
        KernelLoader("lightgbm_trees", library="lightgbm"),
        KernelLoader("neighbours"),
        KernelLoader("network"),
        KernelLoader("saga"),
        KernelLoader("svm"),
        KernelLoader("xgboost_trees", library="xgboost"),
    )
}
