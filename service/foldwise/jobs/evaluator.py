"""Scores a strategy's rounds: from stored cells where there are any, else on the pool."""

from collections.abc import Callable

from foldwise.engine.grouping import plan
from foldwise.jobs.backlog import Unit
from foldwise.jobs.dispatch import Dispatch, failed
from foldwise.jobs.result_cache import ResultCache, candidate_key
from foldwise.problem.definition import Problem
from foldwise.search.trials import Round, Trial
from foldwise.store.cells import StoredRound
from foldwise.workers import PoolSession


class OutOfTime(Exception):
    """The job's time limit came before the round was complete."""


class Evaluator:
    """Plays the part of `Evaluate` for one run of a job."""

    def __init__(
        self, problem: Problem, share: PoolSession, cache: ResultCache, deadline: float
    ) -> None:
        self._problem = problem
        self._share = share
        self._cache = cache
        self._deadline = deadline

    def trials(self) -> list[Trial]:
        """Every candidate of the listed rounds, with its cells so far."""
        return [t for stored in self._cache.rounds for t in stored.trials(self._cache.cells)]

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
            self._cache.rounds.append(stored)
        units = self._units(proposed, stored)
        dispatch = Dispatch(self._share, self._problem.spec, proposed, units, self._deadline)
        for outcomes in dispatch.outcomes():
            for candidate, split, cell, repeatable in outcomes:
                self._cache.add(stored.key(candidate, split), cell, repeatable)
            if on_idle and dispatch.winding_down:
                on_idle()
                on_idle = None
            self._cache.flush_if_due()
        trials = stored.trials(self._cache.cells)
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
            absent = self._cache.missing([key + split_key for key in stored.candidate_keys])
            for candidate in absent:
                if reason := obstacles[candidate]:
                    cell = failed(self._problem.spec, reason)
                    self._cache.add(stored.key(candidate, split), cell, repeatable=False)
            wanted.append({candidate for candidate in absent if not obstacles[candidate]})
        return wanted

    def _groups(self, proposed: Round, positions: list[int]) -> list[tuple[int, ...]]:
        if self._problem.spec.engine == "sklearn":
            return [(position,) for position in positions]
        built = [self._problem.space.build(proposed.candidates[at]) for at in positions]
        return [
            tuple(positions[i] for i in group) for group in plan(self._problem.search_data, built)
        ]
