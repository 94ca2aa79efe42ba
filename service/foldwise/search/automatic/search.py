"""Runs an automatic search within its budget, and chooses the model to refit.

Every choice that reads the clock goes through `decide`, so a resumed job retraces its steps.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from foldwise.catalogue.learners import LEARNERS, blend_of
from foldwise.catalogue.scorers import response_methods
from foldwise.engine.search_data import Cell
from foldwise.problem.definition import Problem
from foldwise.schemas.common import Notice
from foldwise.schemas.jobs import Member
from foldwise.search.automatic.blending import Entrant, find_blends
from foldwise.search.automatic.planner import Planner, Proposal, Scored
from foldwise.search.automatic.sampling import Sample, plan_sample, sampled_splits
from foldwise.search.strategies import race
from foldwise.search.trials import Decide, Evaluate, OutOfTime, Round, Trial

_TYPICAL_FITS = 10  # on every split, for which the budget must have room
_BLENDING_SHARE = 0.04  # of the budget
_CHECKING_SHARE = 0.1
_REFIT_LEEWAY = 0.05
_NEW_WORKER_SECONDS = 0.8  # stopping a round kills its workers, and new ones load the kernels again
_FITS_OF_A_CHECK = 5
_LATE = 4  # a round is stopped after this many times its estimate
_LEAST_PATIENCE = 0.4  # or after this share of the budget, if that is longer


class SearchHost(Protocol):
    """What an automatic search needs of the job that runs it."""

    workers: int
    cores: int
    decide: Decide

    def seconds_left(self) -> float:
        """Of the whole budget."""

    def evaluator(self, seconds: float) -> Evaluate:
        """Scores rounds, and raises `OutOfTime` once so many seconds have passed from now."""

    def trials(self) -> list[Trial]:
        """Every candidate so far."""

    def responses(self, index: int) -> list[np.ndarray] | None:
        """A candidate's out-of-fold predictions on each split, if all were kept."""

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """`function(problem, *args)`, in a worker."""

    def add_scored(self, proposed: Round, cells: Sequence[Sequence[Cell]]) -> None:
        """List candidates whose cells needed no fit."""


class Choice(NamedTuple):
    """The end of a search. `best` and `checked` are None if no candidate has a score."""

    best: int | None
    members: list[Member]
    checked: int | None  # a good candidate that is quick enough to score on stricter splits
    notices: list[Notice]


class AutomaticSearch:
    """Scores the portfolio, races draws of the leading learners, and blends."""

    def __init__(self, problem: Problem, host: SearchHost) -> None:
        self._problem, self._host = problem, host
        self._budget = problem.spec.time_limit or math.inf
        self._planner = planner = Planner(problem, host.workers, host.cores)
        self._sample = Sample(*host.decide("sample", lambda: list(self._plan_sample())))
        self._splits = sampled_splits(problem, self._sample)
        planner.splits = len(self._splits)
        planner.rows = round(np.mean([split.train_size for split in self._splits]))
        self._fewer_rows = any(s.train_size > self._sample.train_rows for s in problem.splits)
        self._rounds = 0
        self._was_stopped = False  # the latest round

    def run(self) -> Choice:
        """Search for as long as leaves time to refit."""
        decide = self._host.decide
        while stored := decide(f"round {self._rounds}", self._propose):
            self._score([Proposal.from_json(each) for each in stored])
        if not (scored := self._planner.scored()):
            return Choice(None, [], None, [])
        best, checked = decide("best alone", lambda: [self._best().position, self._to_check()])
        by_position = {each.position: each for each in scored}
        weights, score = {best: 1.0}, by_position[best].score
        blends = decide("blends", self._find_blends) if self._can_blend() else []
        for index, (members, shares, scores) in enumerate(blends, len(self._planner.trials)):
            if (mean := np.mean([split[0] for split in scores])) > score:
                best, weights, score = index, dict(zip(members, shares, strict=True)), mean
        if blends:
            self._list_blends(blends, by_position)
        members = [self._member(by_position[at], weight) for at, weight in weights.items()]
        return Choice(best, members, checked, [*self._sampled(), *_passed_over(scored[0], score)])

    def _plan_sample(self) -> Sample:
        typical = self._planner.portfolio.setting("histogram_boosting", max_leaf_nodes=31, reach=30)
        seconds = partial(self._planner.times.formula, typical)
        return plan_sample(
            self._problem, seconds, self._budget * self._host.workers / _TYPICAL_FITS
        )

    def _propose(self) -> list[list]:
        return [each.as_json() for each in self._planner.next_round(self._left_to_search())]

    def _left_to_search(self) -> float:
        blending = _BLENDING_SHARE * self._budget if self._problem.spec.ensemble else 0
        return self._left_to_refit() - self._planner.refit_reserve() - blending

    def _left_to_refit(self) -> float:
        checking = _CHECKING_SHARE * self._budget / 2 if self._problem.suspects else 0
        return self._host.seconds_left() - self._planner.times.of_storing() - checking

    def _round(self, candidates: list[Any]) -> Round:
        rows = self._sample.train_rows if self._fewer_rows else None
        return Round(candidates, self._splits, self._rounds, rows)

    def _score(self, proposals: list[Proposal]) -> None:
        whole = self._round(
            [c for each in proposals for c in self._planner.candidates(each.setting)]
        )
        attempt = partial(self._attempt, whole, proposals)
        dropped = self._host.decide(f"round {self._rounds}: dropped", attempt)
        trials = self._host.evaluator(math.inf)(replace(whole, dropped=dropped))
        self._planner.record(proposals, trials)
        self._rounds += 1

    def _attempt(self, whole: Round, proposals: list[Proposal]) -> list[int]:
        """Score a round for as long as it may take, and return the candidates left unfinished."""
        host, planner, started = self._host, self._planner, self._host.seconds_left()
        settings = [each.setting for each in proposals]
        patience = max(_LATE * planner.seconds(settings), _LEAST_PATIENCE * self._budget)
        seconds = min(self._left_to_search() - planner.beyond_reserve(settings), patience)
        is_last_resort = len(proposals) == 1 and not planner.scored()
        evaluate = host.evaluator(math.inf if is_last_resort else seconds)
        self._was_stopped = True
        with suppress(OutOfTime):
            if proposals[0].choices is None:  # a blend needs the portfolio's weaker models too
                evaluate(whole)
            else:
                race.run(whole, self._problem.spec, evaluate, host.decide)
            self._was_stopped = False
        trials = host.trials()[len(planner.trials) :]
        worked = sum(c.fit_seconds + c.score_seconds for trial in trials for c in trial.cells if c)
        if worked and self._rounds:  # the first round also waits for the workers to start
            taken = (started - host.seconds_left()) * host.workers
            planner.overhead = float(np.clip(taken / worked, 1, 3))
        return [at for at, trial in enumerate(trials) if not trial.complete]

    def _refit_seconds(self) -> float:
        """The most that the refit may be estimated at. Estimates err on the long side."""
        left = self._left_to_refit() - (_NEW_WORKER_SECONDS if self._was_stopped else 0)
        return max(left, 0) + _REFIT_LEEWAY * self._budget

    def _best(self) -> Scored:
        return _best_within(self._planner.scored(), self._refit_seconds())

    def _to_check(self) -> int:
        fits = _FITS_OF_A_CHECK * max(1, len(self._problem.suspects))
        return _best_within(self._planner.scored(), _CHECKING_SHARE * self._budget / fits).position

    def _can_blend(self) -> bool:
        """A vote has no decision function, which a metric such as the hinge loss needs."""
        methods = map(response_methods, self._problem.search_data.scorers.values())
        return bool(self._problem.spec.ensemble) and ("decision_function",) not in methods

    def _find_blends(self) -> list[list]:
        blending = _BLENDING_SHARE * self._budget
        seconds = self._refit_seconds() - blending
        entrants = {
            each.position: Entrant(each.learner, responses, each.refit_seconds)
            for each in self._planner.scored()
            if each.refit_seconds <= seconds and (responses := self._host.responses(each.position))
        }
        if len(entrants) < 2:
            return []
        limits = seconds * self._planner.refit_threads, blending
        found = self._host.call(find_blends, self._splits, [*entrants.values()], *limits)
        positions = list(entrants)
        return [[[positions[at] for at in each.members], *each[1:]] for each in found]

    def _list_blends(self, blends: list[list], scored: dict[int, Scored]) -> None:
        trials, spec = self._planner.trials, self._problem.spec
        train = (math.nan,) * len(spec.metrics) if spec.return_train_score else None
        candidates, cells = [], []
        for members, weights, scores in blends:
            models = {f"{scored[at].learner}_{at}": trials[at].params["model"] for at in members}
            candidates.append(blend_of(self._problem.task, models, weights))
            seconds = sum(c.fit_seconds for at in members for c in trials[at].cells if c)
            rows = np.array(scores, dtype=float).tolist()  # a stored NaN is read back as None
            cells.append([Cell(tuple(row), train, seconds / len(rows)) for row in rows])
        self._host.add_scored(self._round(candidates), cells)

    def _member(self, scored: Scored, weight: float) -> Member:
        return Member(
            index=scored.position,
            family=LEARNERS[scored.learner].family,
            estimator=self._problem.spec.estimator_of(self._planner.trials[scored.position].params),
            weight=weight,
            score=scored.score,
        )

    def _sampled(self) -> list[Notice]:
        used, total = len(self._splits), len(self._problem.splits)
        if used == total and not self._fewer_rows:
            return []
        rows = f", each with {self._sample.train_rows:,} rows to fit on" if self._fewer_rows else ""
        message = (
            f"To keep to time_limit, candidates were scored on {used} of the {total} splits{rows}. "
            "The model is fitted on all the training rows. A longer limit would use more."
        )
        return [Notice(code="search_sampled", message=message)]


def _passed_over(best: Scored, winning_score: float) -> list[Notice]:
    if best.score <= winning_score:
        return []
    message = (
        f"Candidate {best.position} scored higher than the winner, but could not have been "
        "refitted within time_limit. POST /jobs/{id}/models refits it."
    )
    return [Notice(code="time_limit", message=message)]


def _best_within(scored: Sequence[Scored], seconds: float) -> Scored:
    """The best that can be refitted in so long, or else the quickest."""
    quickest = min(scored, key=lambda each: each.refit_seconds)
    return next((each for each in scored if each.refit_seconds <= seconds), quickest)
