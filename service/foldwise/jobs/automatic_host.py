"""Gives an automatic search the job's pool, clock and stored results."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from foldwise.engine.search_data import Cell
from foldwise.jobs.clock import Clock
from foldwise.jobs.result_cache import ResultCache
from foldwise.search.trials import Decide, Evaluate, Round, Trial
from foldwise.workers import PoolSession
from foldwise.workers.calls import Call


class AutomaticHost:
    """The `SearchHost` of a running job. `evaluate` takes a round and a `deadline` on the clock."""

    def __init__(
        self,
        evaluate: Callable[..., list[Trial]],
        cache: ResultCache,
        session: PoolSession,
        clock: Clock,
        deadline: float,
        call_seconds: float,
    ) -> None:
        self.workers, self.cores = session.width, session.cores
        self.decide: Decide = cache.decide
        self._evaluate, self._cache, self._session = evaluate, cache, session
        self._clock, self._deadline, self._call_seconds = clock, deadline, call_seconds

    def seconds_left(self) -> float:
        return self._deadline - self._clock.now()

    def evaluator(self, seconds: float) -> Evaluate:
        return partial(
            self._evaluate, deadline=self._clock.now() + min(seconds, self._call_seconds)
        )

    def trials(self) -> list[Trial]:
        return self._cache.trials()

    def responses(self, index: int) -> list[np.ndarray] | None:
        return self._cache.responses(index)

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        self._cache.flush()
        return Call(self._session, function, *args, time_limit=self._call_seconds).result()

    def add_scored(self, proposed: Round, cells: Sequence[Sequence[Cell]]) -> None:
        stored = self._cache.begin_round(proposed, listed=True)
        for split, candidates in self._cache.missing(proposed, stored).items():
            for candidate in candidates:
                # A job that fits this candidate would score otherwise, so none may reuse the cell.
                self._cache.add(stored, candidate, split, cells[candidate][split], reusable=False)
