"""Compiles serving's loops with Numba. Importing it loads Numba, which is slow."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(signature: Any = None, **options: Any) -> Callable[[Callable[..., None]], Any]:
    """A decorator like `numba.njit`, which frees the interpreter and caches where it can."""

    options["nogil"] = True

    def decorate(function: Callable[..., None]) -> Any:
        try:
            return numba.njit(signature, cache=True, **options)(function)
        except (RuntimeError, OSError):  # there is nowhere to write the cache
            return numba.njit(signature, **options)(function)

    return decorate
