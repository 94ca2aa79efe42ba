"""Loads each compiled kernel once it is worth it, is in Numba's cache, and equals scikit-learn.

A kernel is a module of this package, listed in `KERNELS`. It has a `self_check()`, which calls
every entry point with the types that searches use, on a tiny input, and raises unless the results
are scikit-learn's. That one call is how it is compiled, loaded and checked.
"""

import platform
import subprocess
import sys
import threading
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from types import ModuleType

from foldwise.engine.capture_warnings import capture_warnings
from foldwise.engine.fast_paths import report_failure

# Elsewhere compilers fuse multiplications with additions, and ties could fall differently.
SUPPORTED = platform.machine().lower() in ("x86_64", "amd64")

_SECONDS_TO_LOAD = 0.5  # about what importing Numba and reading its cache cost a process

may_compile = ContextVar("may_compile", default=False)


class KernelNotCompiled(RuntimeError):
    """A kernel was called where compiling is not allowed, and Numba's cache does not have it."""


class KernelLoader:
    """One kernel's state in this process. Results are the same with or without the kernel."""

    def __init__(self, name: str, entry_points_in: str | None = None) -> None:
        self.name, self.path = name, f"kernel.{name}"
        self.source = Path(__file__).with_name(f"{entry_points_in or name}.py")
        self.module: ModuleType | None = None
        self._failed = not SUPPORTED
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
            compiling = self._compiler is not None and self._compiler.poll() is None
            if self._stock_seconds >= _SECONDS_TO_LOAD and not compiling:
                self._load()
        return self.module

    def compile(self) -> None:
        """Compile the kernel in this process, unless Numba's cache has it, and load it."""
        import fcntl  # which Windows lacks

        with self.source.open() as source:
            fcntl.flock(source, fcntl.LOCK_EX)  # so that many workers compile it once
            allowed = may_compile.set(True)
            self._load()
            may_compile.reset(allowed)

    def _load(self) -> None:
        if self.module or self._failed:
            return
        try:
            self._check_or_start_compiler()
        except Exception as error:
            self._failed = True
            report_failure(self.path, error)

    def _check_or_start_compiler(self) -> None:
        module = import_module(f"{__package__}.{self.name}")
        try:
            with capture_warnings():
                module.self_check()
        except KernelNotCompiled:
            if self._compiler:  # it has ended, and left nothing in the cache
                raise
            command = [sys.executable, "-P", "-m", str(__package__), self.name]
            self._compiler = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        else:
            self.module = module


KERNELS = {
    kernel.name: kernel
    for kernel in (
        KernelLoader("counting"),
        KernelLoader("regression_trees"),
        KernelLoader("gradient_boosting"),
        KernelLoader("histogram_boosting", entry_points_in="histogram_trees"),
        KernelLoader("network"),
        KernelLoader("svm"),
    )
}
