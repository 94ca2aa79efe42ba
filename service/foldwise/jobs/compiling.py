"""Fills Numba's cache beside a new server, so that no job or request has to wait for that."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from foldwise.engine.kernels.loading import KERNELS
from foldwise.workers.worker import end_with_server

_TREE_WALKER = Path(__file__).parents[1] / "serving/direct/walker.py"


@contextmanager
def in_background() -> Iterator[None]:
    """Compile in a process of its own, unless that has been done since the last install."""
    kernels = [kernel.source for kernel in KERNELS.values() if kernel.available]
    if all(map(_is_cached, [_TREE_WALKER, *kernels])):
        yield
        return
    child = multiprocessing.get_context("spawn").Process(target=_beside_server, daemon=True)
    child.start()
    try:
        yield
    finally:
        child.kill()


def compile_all() -> None:
    """Compile serving's tree walker and every kernel, in this process."""
    import_module("foldwise.serving.direct.walker")
    for kernel in KERNELS.values():
        kernel.compile()


def _beside_server() -> None:
    end_with_server()
    os.nice(10)  # as workers are: any lower, and the jobs that it would speed up starve it
    compile_all()


def _is_cached(source: Path) -> bool:
    """A guess that needs no Numba. A worker that finds it wrong starts a compiler of its own."""
    indexes = source.parent.glob(f"__pycache__/{source.stem}.*.nbi")
    return any(index.stat().st_mtime >= source.stat().st_mtime for index in indexes)


if __name__ == "__main__":
    compile_all()
