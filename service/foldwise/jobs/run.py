"""One run of one job: search, choose, refit, store."""

import time
from collections.abc import Callable
from functools import partial

from foldwise.diagnostics.dummy import baseline
from foldwise.errors import FoldwiseError
from foldwise.jobs import outcome, tasks
from foldwise.jobs.evaluator import Evaluator, OutOfTime
from foldwise.jobs.result_cache import ResultCache, context_key
from foldwise.jobs.transient_errors import is_transient
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Notice, Params
from foldwise.search.strategies import choose, nested_scores, search
from foldwise.search.trials import Trial
from foldwise.settings import Settings
from foldwise.store import models, queue
from foldwise.store.database import Database
from foldwise.workers import PoolSession
from foldwise.workers.calls import Call


class NoModel(FoldwiseError):
    """The job ran, and has no model to show."""


class JobRun:
    """A resumed job is just another run: its search finds the cells that were stored."""

    def __init__(
        self,
        db: Database,
        settings: Settings,
        claim: queue.Claim,
        problem: Problem,
        data_digest: str,
        share: PoolSession,
        changed: Callable[[], None],
    ) -> None:
        self._db = db
        self._settings = settings
        self._claim = claim
        self._problem = problem
        self._share = share
        self._cache = ResultCache(db, claim, context_key(problem, data_digest), changed)
        limit = problem.spec.time_limit or settings.time_limit
        deadline = time.monotonic() + limit - claim.searched_seconds
        self._evaluator = Evaluator(problem, share, self._cache, deadline)
        self._refits: dict[int, Call[tasks.Fitted]] = {}
        self._warnings: list[Notice] = []

    def run(self) -> None:
        """End the job as succeeded, or raise."""
        trials = self._search()
        best = choose(trials, self._problem.spec)
        if best is not None:
            self._start_refit(best, trials[best].params)
        dummy = Call(self._share, baseline, time_limit=self._settings.time_limit)
        nested = self._nested() if best is not None and self._problem.outer_cv else None
        self._cache.flush()
        if best is None:
            raise NoModel(outcome.why_no_winner(trials, self._problem.spec))
        fitted = self._finish_refit(best)
        job = outcome.succeeded(
            self._claim.job, self._problem, trials, best, fitted, dummy.result(), nested
        )
        job.warnings += self._warnings
        model = outcome.model(job, self._problem, fitted)
        with queue.holding(self._db, self._claim, **queue.ending(job)) as session:
            models.put(session, model, fitted.package.files)

    def _search(self) -> list[Trial]:
        one_round = self._problem.spec.search.kind in ("grid", "random")
        on_idle = self._refit_leader if one_round else None
        try:
            return search(self._problem, partial(self._evaluator.evaluate, on_idle=on_idle))
        except OutOfTime:
            trials = self._evaluator.trials()
            self._warnings.append(outcome.unfinished(trials, self._problem.spec))
            return trials

    def _nested(self) -> list[float] | None:
        try:
            return nested_scores(self._problem, partial(self._evaluator.evaluate, listed=False))
        except OutOfTime:
            message = "time_limit came before nested_cv was done, so there is no nested_score."
            self._warnings.append(Notice(code="time_limit", message=message))
            return None

    def _refit_leader(self) -> None:
        """Use a worker that the search has left idle to refit the likely winner."""
        trials = self._evaluator.trials()
        splits = range(len(trials[0].cells))
        if common := [i for i in splits if all(trial.cells[i] for trial in trials)]:
            so_far = [Trial(t.params, [t.cells[i] for i in common]) for t in trials]
            if (leader := choose(so_far, self._problem.spec)) is not None:
                self._start_refit(leader, trials[leader].params)

    def _start_refit(self, index: int, params: Params) -> None:
        if index in self._refits:
            return
        for guess in self._refits.values():
            guess.abandon()
        # It has more rows than any fold, so the limit that the folds met does not bind it.
        limit = self._settings.time_limit
        call = Call(self._share, tasks.fit_model, params, self._share.cores, time_limit=limit)
        self._refits = {index: call}

    def _finish_refit(self, index: int) -> tasks.Fitted:
        try:
            return self._refits[index].result()
        except Exception as error:
            if is_transient(error):
                raise
            raise NoModel(f"The winner, candidate {index}, failed to refit. {error}") from error
