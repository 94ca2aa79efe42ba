"""The steps of one job: search, choose the winner, and refit it."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from foldwise.diagnostics.dummy import baseline
from foldwise.diagnostics.optimism import GROUP_FOLDS, StricterScore, StricterSplits, stricter_score
from foldwise.errors import FoldwiseError
from foldwise.jobs import outcome, tasks
from foldwise.jobs.automatic_host import AutomaticHost
from foldwise.jobs.clock import Clock
from foldwise.jobs.result_cache import ResultCache
from foldwise.jobs.scheduler import RoundScheduler
from foldwise.jobs.transient_errors import is_transient
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Notice, Params
from foldwise.schemas.jobs import Finding, Job, Member
from foldwise.schemas.models import Model
from foldwise.search.automatic.search import AutomaticSearch
from foldwise.search.results import Leaderboard
from foldwise.search.strategies import choose, nested_scores, search
from foldwise.search.trials import (
    OutOfTime,
    Round,
    Trial,
    provisional_means,
    score_table,
    with_estimates,
)
from foldwise.serving.packing import PackedRows, pack_rows
from foldwise.settings import Settings
from foldwise.store.cells import StoredRound
from foldwise.store.queue import Claim
from foldwise.tables.names import listed
from foldwise.workers import PoolSession
from foldwise.workers.calls import Call

_LEAST_SECONDS = 0.01  # of a time limit, which must be positive
_SHARE_FOR_A_GUESS = 0.6  # of the splits; after so many, the leader wins about four times in five


class NoModel(FoldwiseError):
    """The job ends with no model to show."""


class Success(NamedTuple):
    """All that is stored when a job succeeds."""

    job: Job
    model: Model
    files: dict[str, bytes]


class JobExecution:
    """One attempt at a claimed job. A resumed job finds its cells and decisions in the cache."""

    def __init__(
        self,
        settings: Settings,
        claim: Claim,
        problem: Problem,
        cache: ResultCache,
        session: PoolSession,
        clock: Clock,
    ) -> None:
        self._settings = settings
        self._claim = claim
        self._problem = problem
        self._cache = cache
        self._session = session
        self._clock = clock
        limit = problem.spec.time_limit or settings.time_limit
        self._deadline = clock.now() + limit - claim.searched_seconds
        self._scheduler: RoundScheduler | None = None  # of the latest round
        self._refits: dict[int, Call[tasks.Fitted]] = {}
        self._packing_rows: Call[PackedRows] | None = None
        self._warnings: list[Notice] = []
        self._members: list[Member] | None = None

    def run(self) -> Success:
        """The job with its model. Raises `NoModel` if no candidate gives one."""
        if self._problem.spec.is_automatic:
            trials, best, checked = self._search_automatically()
        else:
            trials = self._search()
            best = checked = choose(trials, self._problem.spec)
        if best is not None:
            self._start_refit(best, trials[best].params)
        stricter = None if checked is None else self._start_stricter_splits(trials[checked])
        # These are short, so they come last, for whichever worker is free first.
        rows = self._start_packing_rows()
        dummy = Call(self._session, baseline, time_limit=self._settings.time_limit)
        nested = self._nested() if best is not None and self._problem.outer_cv else None
        self._cache.flush()
        if best is None:
            raise NoModel(outcome.why_no_winner(trials, self._problem.spec))
        name = "The winner" if checked == best else f"Candidate {checked}"
        dummy_score = dummy.result().cv_score
        findings = self._finish_stricter_splits(stricter, dummy_score, name) if stricter else []
        fitted = self._finish_refit(best)
        job = outcome.succeeded(
            self._claim.job, self._problem, trials, best, fitted, dummy.result(), nested
        )
        job.warnings += self._warnings
        job.members = self._members
        job.findings = findings + job.findings
        package = fitted.packed.with_rows(rows.result(), self._problem)
        return Success(job, outcome.model(job, self._problem, package), package.files)

    def evaluate(
        self,
        proposed: Round,
        listed: bool = True,
        refits: bool = False,
        deadline: float | None = None,
    ) -> list[Trial]:
        """Score a round: from stored cells where there are any, else on the pool.

        Only a `listed` round appears in the job's results. One that `refits` starts on its
        leader's refit as it winds down. `deadline` is by default the job's.
        """
        stored = self._cache.begin_round(proposed, listed)
        scheduler = self._scheduler
        if not (scheduler and proposed.continues(scheduler.round)):
            record = partial(self._cache.add, stored)
            scheduler = RoundScheduler(self._problem, proposed, record, self._session, self._clock)
            self._scheduler = scheduler
        missing = self._cache.missing(proposed, stored)
        deadline = self._deadline if deadline is None else deadline
        scheduler.request(proposed, missing, self._likely_next(proposed, stored), deadline)
        for fitting in scheduler.run():
            if refits and self._refit_leader(scheduler):
                refits = False
            refitting = sum(call.running for call in self._refits.values())
            if self._refits and scheduler.idle_workers > refitting:
                self._start_packing_rows()  # not sooner, or it would delay a second refit
            if listed:
                self._cache.mark_fitting(stored, fitting)
            self._cache.flush_if_due()
        self._cache.mark_fitting(stored, ())
        if not scheduler.finished:
            raise OutOfTime
        return stored.trials(self._cache.cells)

    def _likely_next(self, proposed: Round, stored: StoredRound) -> Iterator[tuple[int, int]]:
        """The cells of later splits, the leaders' first. It is read once a worker falls idle."""
        if proposed.later_splits:
            means = provisional_means(stored.trials(self._cache.cells))
            leaders = np.argsort(-means, kind="stable").tolist()
            for split in proposed.later_splits[: self._session.width]:
                yield from ((c, split) for c in leaders if not self._cache.knows(stored, c, split))

    def _search(self) -> list[Trial]:
        kind = self._problem.spec.search.kind
        one_round = kind in ("grid", "random", "race")
        evaluate = partial(self.evaluate, refits=one_round)
        try:
            return search(self._problem, evaluate, self._cache.decide)
        except OutOfTime:
            if kind == "race":
                self._complete_leader()
            trials = self._cache.trials()
            self._warnings.append(outcome.unfinished(trials, self._problem.spec))
            return trials

    def _search_automatically(self) -> tuple[list[Trial], int | None, int | None]:
        """The trials, the winner, and the candidate to score on stricter splits."""
        times = self._clock, self._deadline, self._settings.time_limit
        host = AutomaticHost(self.evaluate, self._cache, self._session, *times)
        choice = AutomaticSearch(self._problem, host).run()
        self._members = choice.members
        self._warnings += choice.notices
        return self._cache.trials(), choice.best, choice.checked

    def _complete_leader(self) -> None:
        """A race completes no candidate until its end, so its leader may pass the time limit."""
        assert self._scheduler is not None
        leader = Leaderboard(self._cache.trials(), self._claim.job).leader
        if leader is None:
            return
        index = self._cache.decide("leader at the time limit", lambda: leader.index)
        raced = self._scheduler.round
        others = [c for c in range(len(raced.candidates)) if c != index]
        deadline = self._clock.now() + self._settings.time_limit
        with suppress(OutOfTime):
            last = replace(raced, only_splits=None, dropped=others, later_splits=())
            self.evaluate(last, refits=True, deadline=deadline)

    def _nested(self) -> list[float] | None:
        evaluate = partial(self.evaluate, listed=False)
        try:
            return nested_scores(self._problem, evaluate, self._cache.decide)
        except OutOfTime:
            message = "time_limit came before nested_cv was done, so there is no nested_score."
            self._warnings.append(Notice(code="time_limit", message=message))
            return None

    def _start_stricter_splits(self, trial: Trial) -> StricterSplits:
        spec, seconds = self._problem.spec, self._settings.time_limit
        end = self._clock.now() + seconds
        if spec.is_automatic:  # whose budget covers this too
            end = max(self._clock.now(), self._deadline) + (spec.time_limit or seconds) / 10

        def start(suspect: int, fold: int) -> Callable[[], StricterScore | None]:
            together = GROUP_FOLDS - 1 if fold else len(self._problem.suspects)
            waves = math.ceil(together / self._session.width)
            limit = max(end - self._clock.now(), _LEAST_SECONDS) / waves
            arguments = trial.params, suspect, fold
            return Call(self._session, stricter_score, *arguments, time_limit=limit).result

        return StricterSplits(self._problem, trial, start)

    def _finish_stricter_splits(
        self, stricter: StricterSplits, dummy_score: float | None, name: str
    ) -> list[Finding]:
        """The job has its model whatever becomes of this check."""
        try:
            return stricter.findings(dummy_score, name)
        except Exception as error:
            if is_transient(error):
                raise
            names = listed([suspect.column for suspect in self._problem.suspects])
            message = f"The winner could not be scored on unseen values of {names}. {error}"
            return [Finding(code="split_not_checked", message=message)]

    def _refit_leader(self, scheduler: RoundScheduler) -> bool:
        """Start to refit the likely winner beside the last fits. False if it is too soon."""
        if self._refits:  # a race is rechecking others against it
            return True
        is_idle = scheduler.idle_workers > 0
        # Stricter splits keep one worker busy after the search, so another can refit then.
        if not is_idle and (self._problem.suspects or not scheduler.can_spare_a_worker):
            return False
        trials = self._cache.trials()
        splits = range(len(trials[0].cells))
        common = [i for i in splits if all(t.cells[i] or t.dropped for t in trials)]
        if not is_idle and len(common) < _SHARE_FOR_A_GUESS * len(splits):
            return False
        so_far = with_estimates(trials, common)
        leader = choose(so_far, self._problem.spec) if common else None
        if leader is None:
            return True
        if is_idle and scheduler.may_use_idle_cores:
            scores = score_table(so_far)
            if (scores > scores[leader]).any():  # a doubtful guess is not worth their cores
                return True
        self._start_refit(leader, trials[leader].params)
        if not is_idle:
            self._start_packing_rows()
        return True

    def _start_packing_rows(self) -> Call[PackedRows]:
        limit = self._settings.time_limit
        self._packing_rows = self._packing_rows or Call(self._session, pack_rows, time_limit=limit)
        return self._packing_rows

    def _start_refit(self, index: int, params: Params) -> None:
        if index in self._refits:
            return
        for guess in self._refits.values():
            guess.abandon()
        # It has more rows than any fold, so the limit that the folds met does not bind it.
        limit = self._settings.time_limit
        call = Call(self._session, tasks.fit_model, params, self._session.cores, time_limit=limit)
        self._refits = {index: call}

    def _finish_refit(self, index: int) -> tasks.Fitted:
        try:
            return self._refits[index].result()
        except Exception as error:
            if is_transient(error):
                raise
            raise NoModel(f"The winner, candidate {index}, failed to refit. {error}") from error
