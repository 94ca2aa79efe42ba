"""Scores a strategy's rounds: from stored cells where there are any, else on the pool."""

from collections.abc import Callable

from service.jobs.backlog import Unit
from service.jobs.dispatch import Dispatch, failed
from service.jobs.ledger import Ledger, candidate_key
from service.jobs.pools import Share
from service.store.cells import StoredRound
from service.tuning.plan import plan
from service.tuning.problem import Problem
from service.tuning.trials import Round, Trial


class OutOfTime(Exception):
    """The job's time limit came before the round was complete."""


class Evaluator:
    """Plays the part of `Evaluate` for one run of a job."""

    def __init__(self, problem: Problem, share: Share, ledger: Ledger, deadline: float) -> None:
        self._problem = problem
        self._share = share
        self._ledger = ledger
        self._deadline = deadline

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
        units = self._units(proposed, stored)
        dispatch = Dispatch(self._share, self._problem.spec, proposed, units, self._deadline)
        for outcomes in dispatch.outcomes():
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

    def _units(self, proposed: Round, stored: StoredRound) -> list[Unit]:
        wanted = self._wanted(proposed, stored)
        groups = self._groups(proposed, sorted(set().union(*wanted)))
        return [
            Unit(split, members)
            for split, candidates in enumerate(wanted)
            for group in groups
            if (members := tuple(c for c in group if c in candidates))
        ]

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
        built = [self._problem.space.build(proposed.candidates[at]) for at in positions]
        return [tuple(positions[i] for i in group) for group in plan(self._problem.work, built)]
