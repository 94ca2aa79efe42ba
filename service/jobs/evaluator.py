"""Scores a strategy's rounds: from stored cells where there are any, else on the pool."""

import time
from collections.abc import Callable

from service.jobs.backlog import Backlog, Unit
from service.jobs.dispatch import Dispatch, failed
from service.jobs.ledger import Ledger, candidate_key
from service.jobs.pools import Share
from service.store.cells import StoredRound
from service.tuning.plan import plan
from service.tuning.problem import Problem
from service.tuning.trials import Round, Trial

_STAY_SECONDS = 3.0


class OutOfTime(Exception):
    """The job's time limit came before the round was complete."""


class Evaluator:
    """Plays the part of `Evaluate` for one run of a job.

    With a `tight` deadline, candidates go in grid order and the first goes alone, so that
    something is complete even if a sweep that it belongs to would never end in time.
    """

    def __init__(
        self, problem: Problem, share: Share, ledger: Ledger, deadline: float, tight: bool
    ) -> None:
        self._problem = problem
        self._share = share
        self._ledger = ledger
        self._deadline = deadline
        self._tight = tight

    def trials(self) -> list[Trial]:
        """Every candidate of the listed rounds, with its cells so far."""
        return [t for stored in self._ledger.rounds for t in stored.trials(self._ledger.cells)]

    def evaluate(
        self, proposed: Round, listed: bool = True, on_idle: Callable[[], None] | None = None
    ) -> list[Trial]:
        """Score a round. Only a `listed` one appears in the job's results.

        `on_idle` is called once, when the round can no longer keep every worker busy.
        """
        stored = StoredRound(
            proposed.candidates,
            [candidate_key(params) for params in proposed.candidates],
            [split.key for split in proposed.splits],
            proposed.iteration,
            proposed.n_resources,
        )
        if listed:
            self._ledger.rounds.append(stored)
        dispatch = Dispatch(
            self._share, self._problem.spec, proposed, self._backlog(proposed, stored)
        )
        for outcomes in dispatch.outcomes(self._deadline):
            for candidate, split, cell, repeatable in outcomes:
                self._ledger.add(stored.key(candidate, split), cell, repeatable)
            if on_idle and dispatch.winding_down:
                on_idle()
                on_idle = None
            self._ledger.flush_if_due()
        trials = stored.trials(self._ledger.cells)
        if not all(trial.complete for trial in trials):
            raise OutOfTime
        return trials

    def _backlog(self, proposed: Round, stored: StoredRound) -> Backlog:
        wanted = self._wanted(proposed, stored)
        groups = self._groups(proposed, sorted(set().union(*wanted)))
        units = [
            Unit(split, members)
            for split, candidates in enumerate(wanted)
            for group in groups
            if (members := tuple(c for c in group if c in candidates))
        ]
        # Every split should be visited several times before the deadline.
        visit = (self._deadline - time.monotonic()) * self._share.width / (8 * len(wanted))
        return Backlog(units, min(_STAY_SECONDS, visit))

    def _wanted(self, proposed: Round, stored: StoredRound) -> list[set[int]]:
        """For each split, the candidates to fit. Those that cannot run are settled here."""
        rows = min(split.train_size for split in proposed.splits)
        obstacles = [self._problem.space.obstacle(params, rows) for params in proposed.candidates]
        wanted = []
        for split, split_key in enumerate(stored.split_keys):
            absent = self._ledger.missing([key + split_key for key in stored.candidate_keys])
            for candidate in absent:
                if reason := obstacles[candidate]:
                    cell = failed(self._problem.spec, reason)
                    self._ledger.add(stored.key(candidate, split), cell, repeatable=False)
            wanted.append({candidate for candidate in absent if not obstacles[candidate]})
        return wanted

    def _groups(self, proposed: Round, positions: list[int]) -> list[tuple[int, ...]]:
        if self._problem.spec.engine == "sklearn":
            return [(position,) for position in positions]
        first, rest = (positions[:1], positions[1:]) if self._tight else ([], positions)
        built = [self._problem.space.build(proposed.candidates[p]) for p in rest]
        groups = [tuple(rest[i] for i in group) for group in plan(self._problem.work, built)]
        return sorted([tuple(first), *groups], key=sorted) if first else groups
