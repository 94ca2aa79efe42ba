"""What passes through Dask: only bytes, and `pickle.loads` as the function of every task.

So the scheduler needs no Foldwise, and a worker that lacks it fails a task instead of its
connection.
"""

import pickle
import sys
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from foldwise.serving.packing import library_versions

PREFIX = "foldwise-"
"""Begins the name of each session, which names its published value and its tasks."""

URGENT = 1
"""The Dask priority of the calls of a job that has barely started."""


class Deferred:
    """A call that is made by unpickling it: it loads as `function(*args)`."""

    def __init__(self, function: Callable[..., Any], *args: Any) -> None:
        self._call = (function, args)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self._call


def dumps(value: Any) -> bytes:
    return pickle.dumps(value, protocol=5)


def packed(value: Any) -> bytes:
    """A compressed pickle, which `pickle.loads` opens. A forest shrinks to a fifth."""
    plain = dumps(value)
    return dumps(Deferred(_unpack, pa.compress(plain, "zstd", asbytes=True), len(plain)))


def _unpack(data: bytes, size: int) -> Any:
    return pickle.loads(pa.decompress(data, size, "zstd"))


def apply(value: Any, call: bytes) -> bytes:
    """Run a pickled call in a fitting process. Its Dask worker hands the reply on unopened."""
    function, args = pickle.loads(call)
    return packed((function(value, *args), None))


def versions() -> dict[str, str]:
    """What a worker must have in common with its server."""
    return {"python": "{}.{}".format(*sys.version_info), **library_versions()}


def mismatch(worker: str, its: dict[str, str], servers: dict[str, str]) -> str | None:
    """Why a worker must not be used, if its answers could differ from the server's."""
    differences = [
        f"{name} is {its.get(name, 'missing')} there and {version} on the server"
        for name, version in servers.items()
        if its.get(name) != version
    ]
    if not differences:
        return None
    return (
        f"The Dask worker at {worker} has other library versions: {'; '.join(differences)}. "
        "Install the server's versions there and restart it, or stop it."
    )
