"""Runs a round's units on the pool, and finds out which candidate is to blame for a failure."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from service.jobs import tasks
from service.jobs.backlog import BATCH_SECONDS, Backlog, Lane, Unit
from service.jobs.pools import Share, TimedOut, WorkerDied
from service.schemas.spec import JobSpec
from service.tuning.trials import Round
from service.tuning.work import Cell

_TICK_SECONDS = 0.1


class Outcome(NamedTuple):
    """A finished cell. One that the machine's limits decided is not `repeatable`."""

    candidate: int
    split: int
    cell: Cell
    repeatable: bool = True


class Dispatch:
    """One round under way.

    When a call dies or passes the time limit, its candidates run alone from then on. Alone, one
    that is too slow, or that kills its worker twice, fails on all its remaining splits.
    """

    def __init__(self, share: Share, spec: JobSpec, proposed: Round, backlog: Backlog) -> None:
        self._share = share
        self._spec = spec
        self._round = proposed
        self._backlog = backlog
        self._last_wave = len(backlog) % share.width
        self._idle: list[Lane] = []
        self._flying: dict[Future[tasks.Batch], tuple[Lane, list[Unit]]] = {}
        self._suspects: set[int] = set()
        self._deaths: Counter[Unit] = Counter()
        self._guilty: dict[int, str] = {}
        self._outcomes: list[Outcome] = []

    @property
    def winding_down(self) -> bool:
        """Whether all is handed out, and a worker has nothing left to do."""
        return not self._backlog and 0 < len(self._flying) < self._share.width

    def outcomes(self, deadline: float) -> Iterator[list[Outcome]]:
        """What has finished, several times a second, until all has or the deadline passes."""
        try:
            while (self._backlog or self._flying) and time.monotonic() < deadline:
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
        while self._backlog and len(self._flying) < self._share.width:
            lane = self._idle.pop() if self._idle else Lane()
            if units := self._take(lane):
                self._flying[self._submit(units)] = (lane, units)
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
            elif candidate in self._suspects:
                yield Unit(unit.split, (candidate,))

    def _submit(self, units: list[Unit]) -> Future[tasks.Batch]:
        splits, candidates = self._round.splits, self._round.candidates
        work = [(splits[u.split], [candidates[c] for c in u.candidates]) for u in units]
        # The last few units cannot fill the workers, so they may use the idle cores as threads.
        last = len(self._backlog) < self._last_wave
        threads = max(1, self._share.cores // self._last_wave) if last else 1
        limit = self._spec.fit_time_limit
        return self._share.submit(
            tasks.run_units,
            work,
            BATCH_SECONDS,
            threads,
            time_limit=limit and limit + (BATCH_SECONDS if len(units) > 1 else 0),
        )

    def _collect(self, future: Future[tasks.Batch]) -> None:
        lane, units = self._flying.pop(future)
        self._idle.append(lane)
        try:
            batch = future.result()
        except (WorkerDied, TimedOut) as failure:
            self._blame(units, failure)
            self._backlog.put_back(units)
            return
        self._backlog.report(lane, len(batch.cells), batch.seconds)
        self._backlog.put_back(units[len(batch.cells) :])
        for unit, cells in zip(units, batch.cells, strict=False):
            for candidate, cell in zip(unit.candidates, cells, strict=True):
                self._outcomes.append(Outcome(candidate, unit.split, cell))

    def _blame(self, units: list[Unit], failure: WorkerDied | TimedOut) -> None:
        self._suspects.update(candidate for unit in units for candidate in unit.candidates)
        unit = units[0]
        if len(units) > 1 or len(unit.candidates) > 1:
            return
        self._deaths[unit] += 1
        if isinstance(failure, TimedOut):
            self._guilty[unit.candidates[0]] = too_slow(self._spec)
        elif self._deaths[unit] > 1:
            self._guilty[unit.candidates[0]] = failure.detail


def failed(spec: JobSpec, reason: str) -> Cell:
    """The cell of a candidate that was not, or could not be, fitted."""
    nothing = (math.nan,) * len(spec.metrics)
    return Cell(nothing, nothing if spec.return_train_score else None, error=reason)


def too_slow(spec: JobSpec) -> str:
    """Why a fit was stopped."""
    return (
        f"A fit took longer than fit_time_limit, {spec.fit_time_limit:g} s. "
        "Raise the limit, or make the model smaller."
    )
