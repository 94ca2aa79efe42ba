"""Hands a round's fits to the workers, and finds out which candidate is to blame for a failure."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future

from foldwise.engine.grouping import plan
from foldwise.engine.search_data import Cell
from foldwise.jobs import tasks
from foldwise.jobs.backlog import BATCH_SECONDS, Backlog, Lane, Unit
from foldwise.jobs.clock import Clock
from foldwise.problem.definition import Problem
from foldwise.schemas.spec import JobSpec
from foldwise.search.trials import Round
from foldwise.workers import PoolSession, TimedOut, WorkerDied

_TICK_SECONDS = 0.1
_STAY_SECONDS = 3.0
_LEAST_PATIENCE_SECONDS = 1.0

Record = Callable[[int, int, Cell], None]
"""Takes a finished cell, after the positions of its candidate and its split."""


class RoundScheduler:
    """Computes the cells that a round is missing, on the pool.

    When a call dies or passes its time limit, its candidates run alone from then on. Alone, one
    that passes `fit_time_limit`, or kills its worker twice, fails on all its remaining splits. One
    that is only too slow to be complete by the deadline waits until the others are done.
    """

    def __init__(
        self,
        problem: Problem,
        proposed: Round,
        missing: Mapping[int, set[int]],
        record: Record,
        session: PoolSession,
        clock: Clock,
        deadline: float,
    ) -> None:
        """`missing` has, for the position of each split, the positions of the candidates to fit."""
        self._spec = problem.spec
        self._round = proposed
        self._record = record
        self._session = session
        self._clock = clock
        self._deadline = deadline
        self._built: dict[int, dict] = {}
        units = self._plan(problem, missing)
        waves = max(2, math.ceil(len(proposed.splits) / session.width))
        per_split = (deadline - clock.now()) / waves
        self._patience = max(_LEAST_PATIENCE_SECONDS, per_split)
        self._backlog = Backlog(units, stay_seconds=min(_STAY_SECONDS, per_split / 8))
        self._last_wave = len(units) % session.width
        self._idle: list[Lane] = []
        self._flying: dict[Future[tasks.Batch], tuple[Lane, list[Unit], float]] = {}
        self._suspects: set[int] = set()
        self._deaths: Counter[Unit] = Counter()
        self._guilty: dict[int, str] = {}
        self._laggards: set[int] = set()
        self._postponed: list[Unit] = []

    @property
    def finished(self) -> bool:
        """Whether every missing cell has been recorded."""
        return not (self._backlog or self._flying or self._postponed)

    @property
    def winding_down(self) -> bool:
        """Whether all is handed out, and a worker has nothing left to do."""
        return not self._backlog and 0 < len(self._flying) < self._session.width

    def run(self) -> Iterator[set[int]]:
        """Keep the workers busy until the round is finished or the deadline passes.

        Several times a second, this yields the candidates that workers have in hand.
        """
        try:
            while not self.finished and self._clock.now() < self._deadline:
                self._fill()
                for future in self._clock.wait(self._flying, _TICK_SECONDS):
                    self._collect(future)
                self._fill()  # workers go on while the caller stores
                units = (unit for _, batch, _ in self._flying.values() for unit in batch)
                yield {candidate for unit in units for candidate in unit.candidates}
        finally:
            for future in self._flying:
                self._session.cancel(future)

    def _plan(self, problem: Problem, missing: Mapping[int, set[int]]) -> list[Unit]:
        """Build and group the candidates, once for all splits. Those that cannot run fail here."""
        rows = min(split.train_size for split in self._round.splits)
        for candidate in sorted(set().union(*missing.values())):
            params = self._round.candidates[candidate]
            if reason := problem.space.obstacle(params, rows):
                for split in (split for split in missing if candidate in missing[split]):
                    self._record(candidate, split, _failed(self._spec, reason))
            else:
                self._built[candidate] = problem.space.build(params)
        positions = list(self._built)
        groups = [[position] for position in positions]
        if self._spec.engine != "sklearn":
            planned = plan(problem.search_data, list(self._built.values()))
            groups = [[positions[at] for at in group] for group in planned]
        return [
            Unit(split, members)
            for split, candidates in missing.items()
            for group in groups
            if (members := tuple(c for c in group if c in candidates))
        ]

    def _fill(self) -> None:
        while (self._backlog or self._postponed) and len(self._flying) < self._session.width:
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
        units = self._backlog.take(lane, self._session.width)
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
                self._record(candidate, unit.split, _failed(self._spec, self._guilty[candidate]))
            elif candidate in self._laggards:
                self._postponed.append(Unit(unit.split, (candidate,)))
            elif candidate in self._suspects:
                yield Unit(unit.split, (candidate,))

    def _submit(self, units: list[Unit], limit: float) -> Future[tasks.Batch]:
        splits = self._round.splits
        work = [(splits[u.split], [self._built[c] for c in u.candidates]) for u in units]
        # The last few units cannot fill the workers, so they may use the idle cores as threads.
        last = len(self._backlog) < self._last_wave
        threads = max(1, self._session.cores // self._last_wave) if last else 1
        return self._session.submit(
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
                self._record(candidate, unit.split, cell)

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


def _failed(spec: JobSpec, reason: str) -> Cell:
    """The cell of a candidate that was not, or could not be, fitted."""
    nothing = (math.nan,) * len(spec.metrics)
    return Cell(nothing, nothing if spec.return_train_score else None, error=reason)


def _too_slow(spec: JobSpec) -> str:
    return (
        f"A fit took longer than fit_time_limit, {spec.fit_time_limit:g} s. "
        "Raise the limit, or make the model smaller."
    )
