"""Runs a round's units on the pool, and finds out which candidate is to blame for a failure."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from foldwise.engine.search_data import Cell
from foldwise.jobs import tasks
from foldwise.jobs.backlog import BATCH_SECONDS, Backlog, Lane, Unit
from foldwise.schemas.spec import JobSpec
from foldwise.search.trials import Round
from foldwise.workers import PoolSession, TimedOut, WorkerDied

_TICK_SECONDS = 0.1
_STAY_SECONDS = 3.0
_LEAST_PATIENCE_SECONDS = 1.0


class Outcome(NamedTuple):
    """A finished cell. One that the machine's limits decided is not `repeatable`."""

    candidate: int
    split: int
    cell: Cell
    repeatable: bool = True


class Dispatch:
    """One round under way.

    When a call dies or passes its time limit, its candidates run alone from then on. Alone, one
    that passes `fit_time_limit`, or kills its worker twice, fails on all its remaining splits. One
    that is only too slow to be complete by the deadline waits until the others are done.
    """

    def __init__(
        self, share: PoolSession, spec: JobSpec, proposed: Round, units: list[Unit], deadline: float
    ) -> None:
        self._share = share
        self._spec = spec
        self._round = proposed
        self._deadline = deadline
        waves = max(2, math.ceil(len(proposed.splits) / share.width))
        per_split = (deadline - time.monotonic()) / waves
        self._patience = max(_LEAST_PATIENCE_SECONDS, per_split)
        self._backlog = Backlog(units, stay_seconds=min(_STAY_SECONDS, per_split / 8))
        self._last_wave = len(units) % share.width
        self._idle: list[Lane] = []
        self._flying: dict[Future[tasks.Batch], tuple[Lane, list[Unit], float]] = {}
        self._suspects: set[int] = set()
        self._deaths: Counter[Unit] = Counter()
        self._guilty: dict[int, str] = {}
        self._laggards: set[int] = set()
        self._postponed: list[Unit] = []
        self._outcomes: list[Outcome] = []

    @property
    def winding_down(self) -> bool:
        """Whether all is handed out, and a worker has nothing left to do."""
        return not self._backlog and 0 < len(self._flying) < self._share.width

    def outcomes(self) -> Iterator[list[Outcome]]:
        """What has finished, several times a second, until all has or the deadline passes."""
        try:
            while (self._backlog or self._flying) and time.monotonic() < self._deadline:
                self._fill()
                for future in wait(self._flying, _TICK_SECONDS, FIRST_COMPLETED).done:
                    self._collect(future)
                self._fill()  # workers go on while the caller stores
                finished, self._outcomes = self._outcomes, []
                yield finished
        finally:
            for future in self._flying:
                self._share.cancel(future)

    def _fill(self) -> None:
        while (self._backlog or self._postponed) and len(self._flying) < self._share.width:
            if not self._backlog:
                self._backlog.put_back(self._postponed)
                self._postponed, self._laggards, self._patience = [], set(), math.inf
            lane = self._idle.pop() if self._idle else Lane()
            if units := self._take(lane):
                limit = self._limit(units)
                self._flying[self._submit(units, limit)] = (lane, units, limit)
            else:
                self._idle.append(lane)

    def _take(self, lane: Lane) -> list[Unit]:
        units = self._backlog.take(lane, self._share.width)
        if not self._suspects:
            return units
        units = [part for unit in units for part in self._isolate(unit)]
        suspect = [unit.candidates[0] in self._suspects for unit in units]
        count = max(1, suspect.index(True)) if any(suspect) else len(units)
        self._backlog.put_back(units[count:])
        return units[:count]

    def _isolate(self, unit: Unit) -> Iterator[Unit]:
        if trusted := tuple(c for c in unit.candidates if c not in self._suspects):
            yield Unit(unit.split, trusted)
        for candidate in unit.candidates:
            if candidate in self._guilty:
                cell = failed(self._spec, self._guilty[candidate])
                self._outcomes.append(Outcome(candidate, unit.split, cell, repeatable=False))
            elif candidate in self._laggards:
                self._postponed.append(Unit(unit.split, (candidate,)))
            elif candidate in self._suspects:
                yield Unit(unit.split, (candidate,))

    def _submit(self, units: list[Unit], limit: float) -> Future[tasks.Batch]:
        splits, candidates = self._round.splits, self._round.candidates
        work = [(splits[u.split], [candidates[c] for c in u.candidates]) for u in units]
        # The last few units cannot fill the workers, so they may use the idle cores as threads.
        last = len(self._backlog) < self._last_wave
        threads = max(1, self._share.cores // self._last_wave) if last else 1
        return self._share.submit(
            tasks.run_units,
            work,
            BATCH_SECONDS,
            threads,
            time_limit=limit + (BATCH_SECONDS if len(units) > 1 else 0),
        )

    def _limit(self, units: list[Unit]) -> float:
        """Running out of patience only helps if that lets something else run."""
        is_last = not self._backlog and len(units) == len(units[0].candidates) == 1
        return min(self._spec.fit_time_limit or math.inf, math.inf if is_last else self._patience)

    def _collect(self, future: Future[tasks.Batch]) -> None:
        lane, units, limit = self._flying.pop(future)
        self._idle.append(lane)
        try:
            batch = future.result()
        except (WorkerDied, TimedOut) as failure:
            self._blame(units, failure, limit)
            self._backlog.put_back(units)
            return
        self._backlog.report(lane, len(batch.cells), batch.seconds)
        self._backlog.put_back(units[len(batch.cells) :])
        for unit, cells in zip(units, batch.cells, strict=False):
            for candidate, cell in zip(unit.candidates, cells, strict=True):
                self._outcomes.append(Outcome(candidate, unit.split, cell))

    def _blame(self, units: list[Unit], failure: WorkerDied | TimedOut, limit: float) -> None:
        self._backlog.stay_seconds = 0  # complete one candidate before the next
        self._suspects.update(candidate for unit in units for candidate in unit.candidates)
        unit = units[0]
        if len(units) > 1 or len(unit.candidates) > 1:
            return
        if isinstance(failure, WorkerDied):
            self._deaths[unit] += 1
            if self._deaths[unit] > 1:
                self._guilty[unit.candidates[0]] = failure.detail
        elif limit == self._spec.fit_time_limit:
            self._guilty[unit.candidates[0]] = _too_slow(self._spec)
        else:
            self._laggards.add(unit.candidates[0])


def failed(spec: JobSpec, reason: str) -> Cell:
    """The cell of a candidate that was not, or could not be, fitted."""
    nothing = (math.nan,) * len(spec.metrics)
    return Cell(nothing, nothing if spec.return_train_score else None, error=reason)


def _too_slow(spec: JobSpec) -> str:
    return (
        f"A fit took longer than fit_time_limit, {spec.fit_time_limit:g} s. "
        "Raise the limit, or make the model smaller."
    )
