"""What an idle worker does ahead of its first job: self-checks, and loading kernels."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection

from foldwise.catalogue.registry import ENTRIES
from foldwise.engine.kernels.loading import KERNELS
from foldwise.engine.sweeps import SWEEPS
from foldwise.engine.sweeps.self_check import passes_self_check
from foldwise.engine.sweeps.xgboost import VoteOfXGBoost

_IDLE_SECONDS_FOR_SWEEPS = 1.0
_IDLE_SECONDS_FOR_KERNELS = 4.0  # loading Numba takes long enough to hold up a small job


def warm_up(connection: Connection, answer: Callable[[], None]) -> None:
    """Take each step once the worker is idle, and `answer` every call that comes before that."""
    answered = time.monotonic()
    for idle_seconds, step in steps():
        while connection.poll(max(0.0, answered + idle_seconds - time.monotonic())):
            answer()
            answered = time.monotonic()
        step()


def steps() -> Iterator[tuple[float, Callable[[], object]]]:
    """Short steps, each with the idle seconds to wait first. None imports an optional library."""
    for sweep in (each for each in SWEEPS if not isinstance(each, VoteOfXGBoost)):
        for package, _, name in (each.partition(".") for each in sweep.estimators):
            if package == "sklearn" and name in ENTRIES:
                yield _IDLE_SECONDS_FOR_SWEEPS, partial(passes_self_check, sweep, ENTRIES[name].cls)
    for kernel in (each for each in KERNELS.values() if not each.library):
        yield _IDLE_SECONDS_FOR_KERNELS, kernel.load
