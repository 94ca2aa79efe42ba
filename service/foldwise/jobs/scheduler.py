"""Hands a round's fits to the workers, and finds out which candidate is to blame for a failure."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from typing import NamedTuple

from foldwise.engine.grouping import plan
from foldwise.engine.search_data import Cell
from foldwise.interrupts import interruptible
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
_REFIT_SECONDS = 0.2  # about what a refit adds to its fit: preprocessing, scoring and packing
_GRACE_SECONDS = 0.3  # for a fit that is no longer wanted: stopping it costs a warm worker

Record = Callable[[int, int, Cell], None]
"""Takes a finished cell, after the positions of its candidate and its split."""


class _Flight(NamedTuple):
    """A call that the pool has been given."""

    lane: Lane
    units: list[Unit]
    limit: float
    started: float


class RoundScheduler:
    """Computes the cells that a round is missing, on the pool.

    When a call dies or passes its time limit, its candidates run alone from then on. Alone, one
    that passes `fit_time_limit`, or kills its worker twice, fails on all its remaining splits. One
    that is only too slow to be complete by the deadline waits until the others are done.
    """

    def __init__(
        self, problem: Problem, proposed: Round, record: Record, session: PoolSession, clock: Clock
    ) -> None:
        self.round = proposed
        self._problem = problem
        self._spec = problem.spec
        self._record = record
        self._session = session
        self._clock = clock
        self._built: dict[int, dict] = {}
        self._group_of: dict[int, tuple[int, ...]] = {}
        self._idle: list[Lane] = []
        self._flying: dict[Future[tasks.Batch], _Flight] = {}
        self._early: dict[tuple[int, int], Cell] = {}  # fitted before they were asked for
        self._suspects: set[int] = set()
        self._deaths: Counter[Unit] = Counter()
        self._guilty: dict[int, str] = {}

    def request(
        self,
        proposed: Round,
        missing: Mapping[int, set[int]],
        likely: Iterable[tuple[int, int]],
        deadline: float,
    ) -> None:
        """Set the cells to compute, of the round or of a later proposal of it.

        `missing` has, for the position of each split, the positions of the candidates to fit.
        `likely` has the candidates and splits that may be asked for next, for idle workers.
        """
        self.round, self._likely, self._deadline = proposed, iter(likely), deadline
        self._dropped = set(proposed.dropped)
        self._wanted = {split: set(candidates) for split, candidates in missing.items()}
        self._left = sum(map(len, missing.values()))
        early, self._early = self._early, {}
        for (candidate, split), cell in early.items():
            self._deliver(candidate, split, cell)
        units = self._plan()
        waves = max(2, math.ceil(len(proposed.splits) / self._session.width))
        per_split = (deadline - self._clock.now()) / waves
        self._patience = max(_LEAST_PATIENCE_SECONDS, per_split)
        self._backlog = Backlog(units, stay_seconds=min(_STAY_SECONDS, per_split / 8))
        self._last_wave = 0 if proposed.later_splits else len(units) % self._session.width
        self._laggards: set[int] = set()
        self._postponed: list[Unit] = []

    @property
    def finished(self) -> bool:
        """Whether every missing cell has been recorded."""
        return not self._left

    @property
    def idle_workers(self) -> int:
        """How many workers the round has nothing more for, while it waits for the others."""
        more_to_come = self._backlog or self.round.later_splits
        return 0 if more_to_come or not self._flying else self._session.width - len(self._flying)

    @property
    def may_use_idle_cores(self) -> bool:
        """Whether the last units were given threads, and have the candidates to keep them busy."""
        units = (unit for flight in self._flying.values() for unit in flight.units)
        return self._last_wave > 0 and any(len(unit.candidates) > 2 for unit in units)

    @property
    def can_spare_a_worker(self) -> bool:
        """Whether the others would end the round during a refit, well before the deadline."""
        each, others = self._backlog.seconds_per_unit, self._session.width - 1
        if each is None or self.round.later_splits or not (others and self._flying):
            return False
        refit = each + _REFIT_SECONDS
        has_time = self._clock.now() + 3 * refit < self._deadline
        return has_time and each * len(self._backlog) <= refit * others

    def run(self) -> Iterator[set[int]]:
        """Keep the workers busy until the request is finished or the deadline passes.

        Several times a second, this yields the candidates that workers have in hand.
        """
        try:
            while not self.finished and self._clock.now() < self._deadline:
                self._fill()
                for future in self._clock.wait(self._flying, _TICK_SECONDS):
                    self._collect(future)
                self._fill()  # workers go on while the caller stores
                yield {candidate for candidate, _ in self._in_hand()}
        finally:
            if not (self.finished and self.round.later_splits):
                while self._flying:
                    self._session.cancel(self._flying.popitem()[0])

    def _plan(self) -> list[Unit]:
        """Build and group the candidates, once for all splits. Those that cannot run fail here."""
        rows = min(split.train_size for split in self.round.splits)
        positions = []
        for candidate in interruptible(sorted(set().union(*self._wanted.values()))):
            params = self.round.candidates[candidate]
            if reason := self._problem.space.obstacle(params, rows):
                for split in self._wanted:
                    self._deliver(candidate, split, _failed(self._spec, reason))
                continue
            if candidate not in self._built:
                self._built[candidate] = self._problem.space.build(params)
            positions.append(candidate)
        groups: list[tuple[int, ...]] = [(position,) for position in positions]
        if self._spec.engine != "sklearn":
            built = interruptible(self._built[position] for position in positions)
            planned = plan(self._problem.search_data, built)
            groups = [tuple(positions[at] for at in group) for group in planned]
        self._group_of |= {candidate: group for group in groups for candidate in group}
        in_hand = self._in_hand()
        return [
            Unit(split, members)
            for split, wanted in interruptible(self._wanted.items())
            for group in groups
            if (members := tuple(c for c in group if c in wanted and (c, split) not in in_hand))
        ]

    def _in_hand(self) -> set[tuple[int, int]]:
        units = (unit for flight in self._flying.values() for unit in flight.units)
        return {(candidate, unit.split) for unit in units for candidate in unit.candidates}

    def _deliver(self, candidate: int, split: int, cell: Cell) -> None:
        if candidate in self._wanted.get(split, ()):
            self._wanted[split].remove(candidate)
            self._left -= 1
            self._record(candidate, split, cell)
        else:
            self._early[candidate, split] = cell

    def _fill(self) -> None:
        for future, flight in list(self._flying.items()):
            is_useless = all(self._dropped.issuperset(unit.candidates) for unit in flight.units)
            if is_useless and self._clock.now() - flight.started > _GRACE_SECONDS:
                self._session.cancel(future)
                del self._flying[future]
        while not self.finished and len(self._flying) < self._session.width:
            if self._postponed and not self._backlog:
                self._backlog.put_back(self._postponed)
                self._postponed, self._laggards, self._patience = [], set(), math.inf
            if not self._backlog:
                if not (unit := self._next_likely()):
                    return
                self._launch(Lane(), [unit])
                continue
            lane = self._idle.pop() if self._idle else Lane()
            if units := self._take(lane):
                self._launch(lane, units)
            else:
                self._idle.append(lane)

    def _next_likely(self) -> Unit | None:
        taken = self._in_hand()
        for candidate, split in self._likely:
            members = tuple(
                c
                for c in self._group_of.get(candidate, ())
                if c not in self._dropped and c not in self._suspects
                if (c, split) not in taken and (c, split) not in self._early
            )
            if candidate in members:
                return Unit(split, members)
        return None

    def _launch(self, lane: Lane, units: list[Unit]) -> None:
        limit = self._limit(units)
        self._flying[self._submit(units, limit)] = _Flight(lane, units, limit, self._clock.now())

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
                self._deliver(candidate, unit.split, _failed(self._spec, self._guilty[candidate]))
            elif candidate in self._laggards:
                self._postponed.append(Unit(unit.split, (candidate,)))
            elif candidate in self._suspects:
                yield Unit(unit.split, (candidate,))

    def _submit(self, units: list[Unit], limit: float) -> Future[tasks.Batch]:
        splits = self.round.splits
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
        lane, units, limit, _ = self._flying.pop(future)
        self._idle.append(lane)
        try:
            batch = future.result()
        except (WorkerDied, TimedOut) as failure:
            self._blame(units, failure, limit)
            self._backlog.put_back(list(self._wanted_parts(units)))
            return
        self._backlog.report(lane, len(batch.cells), batch.seconds)
        self._backlog.put_back(units[len(batch.cells) :])
        for unit, cells in zip(units, batch.cells, strict=False):
            for candidate, cell in zip(unit.candidates, cells, strict=True):
                self._deliver(candidate, unit.split, cell)

    def _wanted_parts(self, units: list[Unit]) -> Iterator[Unit]:
        for split, candidates in units:
            if members := tuple(c for c in candidates if c in self._wanted.get(split, ())):
                yield Unit(split, members)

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
