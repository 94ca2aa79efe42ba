"""When the compiled tree builder is worth loading. Trees are the same with or without it."""

import math
import platform
from importlib import import_module
from types import ModuleType

import numpy as np

# In values that scikit-learn would sort: rows times columns times levels, over all trees.
_WORTH_LOADING = 3e7
_WORTH_COMPILING = 1e9


class KernelLoader:
    """Brings in `counting`, and Numba with it, once a process has had the work to repay that."""

    def __init__(self) -> None:
        self.module: ModuleType | None = None
        self._work = 0.0
        # Elsewhere compilers fuse multiplications with additions, and ties could fall differently.
        self._possible = platform.machine().lower() in ("x86_64", "amd64")

    def for_work(self, values_to_sort: float) -> ModuleType | None:
        """The module, if it is loaded or is now worth it."""
        self._work += values_to_sort
        if self.module or not self._possible or self._work < _WORTH_LOADING:
            return self.module
        try:
            module = import_module("foldwise.engine.kernels.counting")
        except RuntimeError:  # with nowhere to cache it, every process would compile it
            self._possible = False
            return None
        if self._work >= _WORTH_COMPILING or module.is_compiled():
            self.module = module
        return self.module


loader = KernelLoader()


def precompile() -> None:
    """Compile the builder into Numba's cache now, so that no search has to wait for that."""
    if counting := loader.for_work(math.inf):
        X = counting.Ranked.of(np.eye(2, dtype=np.float32))
        rules = counting.Rules(False, 1, 1, 2, 1, 0.0, 0.0)
        counting.grow(X, np.arange(2, dtype=np.uint32), 2, np.ones(2, dtype=np.int64), rules, 1)
