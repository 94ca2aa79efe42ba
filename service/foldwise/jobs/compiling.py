"""Fills Numba's cache beside a new server, so that no job or request has to wait for that."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from foldwise.workers.worker import end_with_server

_PACKAGE = Path(__file__).parents[1]
_SOURCES = ("engine/kernels/counting.py", "serving/direct/walker.py")


@contextmanager
def in_background() -> Iterator[None]:
    """Compile in a process of its own, unless that has been done since the last install."""
    if all(_is_cached(_PACKAGE / source) for source in _SOURCES):
        yield
        return
    child = multiprocessing.get_context("spawn").Process(target=_beside_server, daemon=True)
    child.start()
    try:
        yield
    finally:
        child.kill()


def compile_all() -> None:
    """Compile in this process."""
    import_module("foldwise.serving.direct.walker")
    import_module("foldwise.engine.kernels.loading").precompile()


def _beside_server() -> None:
    end_with_server()
    os.nice(19)
    compile_all()


def _is_cached(source: Path) -> bool:
    indexes = source.parent.glob(f"__pycache__/{source.stem}.*.nbi")
    return any(index.stat().st_mtime >= source.stat().st_mtime for index in indexes)


if __name__ == "__main__":
    compile_all()
