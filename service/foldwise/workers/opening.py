"""The pool that the settings ask for."""

import threading
from importlib.util import find_spec
from typing import Any, cast

from foldwise.errors import Unavailable
from foldwise.settings import Settings
from foldwise.workers import Pool
from foldwise.workers.local import LocalPool


def open_pool(settings: Settings) -> Pool:
    """Start the local workers, or reach for Dask's."""
    if not settings.dask:
        return LocalPool(settings)
    if not find_spec("distributed"):
        raise Unavailable("--dask needs Foldwise's `dask` extra. Install it, or leave --dask out.")
    from foldwise.workers.dask.pool import DaskPool

    return DaskPool(settings.dask)


def on_demand(settings: Settings) -> Pool:
    """The same pool, with no workers until something has to be fitted."""
    return cast(Pool, _OnDemand(settings))


class _OnDemand:
    """Stands in for a pool, and opens the real one when it is first used."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pool: Pool | None = None
        self._opening = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        with self._opening:
            self._pool = self._pool or open_pool(self._settings)
        return getattr(self._pool, name)

    @property
    def trouble(self) -> str | None:
        return self._pool.trouble if self._pool else None

    def close(self) -> None:
        with self._opening:
            if self._pool:
                self._pool.close()
