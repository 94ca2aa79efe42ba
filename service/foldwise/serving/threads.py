"""Thread pools for the serving work that would block the event loop."""

import asyncio
import gc
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

# The event loop waits this long for the interpreter each time that it wakes beside a busy thread.
_SWITCH_SECONDS = 0.0005
_HEAD_START_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 5


class ThreadPools:
    """One pool for each kind of work, so that no kind can use up the threads of another."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController()
        self._frozen_modules = 0
        self.closed = False
        self._one_core()
        sys.setswitchinterval(_SWITCH_SECONDS)
        self.models = self._pool("model", 32)  # one at most for each model
        self._bulk = self._pool("bulk", 16)
        self._tables = self._pool("table", 8)
        self.lookups = self._pool("lookup", 4)
        self.loading = self._pool("load", 8)
        self._later = self._pool("later", 1)
        self._loads: set[int] = set()
        self._last_load = 0.0

    def run_batch(self, function: Callable[..., Result], *args: Any) -> "asyncio.Future[Result]":
        """Run one big batch."""
        return asyncio.get_running_loop().run_in_executor(self._bulk, function, *args)

    async def run_table(self, function: Callable[..., Result], *args: Any) -> Result:
        """Work through a file or a dataset."""
        return await asyncio.get_running_loop().run_in_executor(self._tables, function, *args)

    @contextmanager
    def loading_model(self) -> Iterator[None]:
        """Mark a load, which `load_soon` gives way to."""
        self._loads.add(threading.get_ident())
        try:
            yield
        finally:
            self._last_load = time.monotonic()
            self._loads.discard(threading.get_ident())

    def load_soon(self, function: Callable[..., None], *args: Any) -> None:
        """Do slow imports that no request waits for, after any loads and their first answers."""
        latest = time.monotonic() + _LONGEST_WAIT_SECONDS

        def work() -> None:
            while not self.closed and (now := time.monotonic()) < latest:
                if not self._loads and now > self._last_load + _HEAD_START_SECONDS:
                    break
                time.sleep(_HEAD_START_SECONDS / 5)
            if not self.closed:
                function(*args)
                self.freeze_imports()

        self._later.submit(work)

    def freeze_imports(self) -> None:
        """Spare the garbage collector its long walks through newly imported libraries."""
        if len(sys.modules) != self._frozen_modules:
            self._frozen_modules = len(sys.modules)
            gc.freeze()

    def close(self) -> None:
        self.closed = True
        pools = self.models, self._bulk, self._tables, self.lookups, self.loading, self._later
        for pool in pools:
            pool.shutdown(wait=False, cancel_futures=True)

    def _pool(self, name: str, size: int) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(size, name, initializer=self._one_core)

    def _one_core(self) -> None:
        """Limit BLAS and OpenMP to one thread, or they would spin on cores that requests need."""
        self._libraries.limit(limits=1)
